#include "evaluate/failing_documents.h"

#include "bson/builder.h"
#include "detect/query_changes.h"
#include "evaluate/batcher.h"
#include "mongo/filters.h"

namespace viewtide::evaluate {

using bson::array;
using bson::doc;

void find_failing_documents(Evaluator& evaluator, const mongo::Namespace& source, bson::Value filter,
                            bson::Value trial, const std::function<void(control::Rejection)>& found) {
  const auto listed = detect::list_by_queries(evaluator.point(), {{source, filter}}, detect::kMostChanges);
  Batcher batcher(trial, detect::kMostChanges, detect::kMostChanges);
  for (auto changes = listed->next(); !changes.empty(); changes = listed->next()) {
    std::vector<bson::Value> all;
    all.reserve(changes.size());
    for (const detect::Change& change : changes) all.push_back(change.id);
    for (std::span<const bson::Value> ids = all; !ids.empty();) {
      const Evaluation evaluation = batcher.next([&](size_t most) -> Batcher::Batch {
        const auto some = first_few(ids, most);
        const bson::Owned match = doc("$match", doc("$and", array({mongo::equals_any("_id", some), filter})));
        return {some.size(), [&, match](bson::Value stages) {
                  return evaluator.over_collection(source,
                                                   bson::ArrayBuilder().add(match).add_all(stages).finish());
                }};
      });
      if (evaluation.error) found({control::Rejection::Kind::document, ids.front(), *evaluation.error});
      ids = ids.subspan(evaluation.inputs);
    }
  }
}

bson::Owned sparing_quarantined(bson::Value filter, const control::Quarantine& quarantine) {
  const std::vector<bson::Value> ids = quarantine.ids(control::Rejection::Kind::document);
  return ids.empty() ? bson::Owned(filter)
                     : doc("$and", array({filter, doc("$nor", array({mongo::equals_any("_id", ids)}))}));
}

}  // namespace viewtide::evaluate
