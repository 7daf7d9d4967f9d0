#include "plan/rewrite/now_fields.h"

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"

namespace viewtide::plan {

std::vector<std::string> take_now_fields(std::vector<Stage>& stages) {
  std::vector<std::string> now_fields;
  for (auto stage = stages.begin(); stage != stages.end(); ++stage) {
    const size_t earlier = now_fields.size();
    bson::DocumentBuilder fixed;
    for (const auto& [name, expression] : assignments(*stage)) {
      const std::string field(name);
      const bool now_field = expression.as_string() == "$$NOW" && field != "_id" &&
                             field.find_first_of(".$") == std::string::npos &&
                             std::all_of(stage + 1, stages.end(), [&](const Stage& later) {
                               return keeps_field(later, field) && !reads_field(later, field);
                             });
      if (now_field) now_fields.push_back(field);
      fixed.add(name, now_field ? bson::literal(bson::Owned(Date())) : bson::Owned(expression));
    }
    if (now_fields.size() == earlier) continue;
    stage->body =
        stage->name == "$replaceRoot" ? bson::with(stage->body, "newRoot", fixed.finish()) : fixed.finish();
  }
  return now_fields;
}

}  // namespace viewtide::plan
