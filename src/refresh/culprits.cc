#include "refresh/culprits.h"

#include "bson/builder.h"
#include "detect/query_feed.h"
#include "mongo/filters.h"
#include "refresh/batcher.h"

namespace viewtide::refresh {

using bson::array;
using bson::doc;

void find_culprits(detect::ReadPoint& point, const mongo::Namespace& source, bson::Value filter,
                   bson::Value probe, bson::Value options,
                   const std::function<void(publish::Rejection)>& found) {
  const auto feed = detect::make_query_feed(point, {{source, filter}}, detect::kMostChanges);
  Batcher batcher(detect::kMostChanges, detect::kMostChanges);
  for (auto changes = feed->next(); !changes.empty(); changes = feed->next()) {
    std::vector<bson::Value> all;
    all.reserve(changes.size());
    for (const detect::Change& change : changes) all.push_back(change.id);
    for (std::span<const bson::Value> ids = all; !ids.empty();) {
      const Evaluation evaluation = batcher.next(
          [&](size_t most) {
            const auto some = first_few(ids, most);
            const bson::Owned match =
                doc("$match", doc("$and", array({mongo::equals_any("_id", some), filter})));
            return Batcher::Query{
                some.size(), mongo::aggregate_command(
                                 source, bson::ArrayBuilder().add(match).add_all(probe).finish(), options)};
          },
          [&](bson::Value command) { return point.open(source.database, command); });
      if (evaluation.error) found({publish::Rejection::Kind::document, ids.front(), *evaluation.error});
      ids = ids.subspan(evaluation.inputs);
    }
  }
}

bson::Owned sparing_quarantined(bson::Value filter, const publish::Quarantine& quarantine) {
  const std::vector<bson::Value> ids = quarantine.ids(publish::Rejection::Kind::document);
  return ids.empty() ? bson::Owned(filter)
                     : doc("$and", array({filter, doc("$nor", array({mongo::equals_any("_id", ids)}))}));
}

}  // namespace viewtide::refresh
