#include "plan/stamps.h"

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"

namespace viewtide::plan {

std::vector<std::string> take_stamps(std::vector<Stage>& stages) {
  std::vector<std::string> stamps;
  for (auto stage = stages.begin(); stage != stages.end(); ++stage) {
    const size_t earlier = stamps.size();
    bson::DocumentBuilder fixed;
    for (const auto& [name, expression] : assignments(*stage)) {
      const std::string field(name);
      const bool stamp = expression.as_string() == "$$NOW" && field != "_id" &&
                         field.find_first_of(".$") == std::string::npos &&
                         std::all_of(stage + 1, stages.end(), [&](const Stage& later) {
                           return keeps_field(later, field) && !reads_field(later, field);
                         });
      if (stamp) stamps.push_back(field);
      fixed.add(name, stamp ? bson::literal(bson::Owned(Date())) : bson::Owned(expression));
    }
    if (stamps.size() == earlier) continue;
    stage->body =
        stage->name == "$replaceRoot" ? bson::with(stage->body, "newRoot", fixed.finish()) : fixed.finish();
  }
  return stamps;
}

}  // namespace viewtide::plan
