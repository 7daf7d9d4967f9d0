#include "refresh/rows_query.h"

#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::refresh {

bson::Owned query_over_rows(const Source& source, bson::Value rows, bson::Value stages) {
  using bson::doc;
  bson::ArrayBuilder pipeline;
  if (source.catalog.deployment.topology != mongo::Topology::sharded) {
    pipeline.add(doc("$documents", bson::literal(rows)));
    return mongo::aggregate_command({}, pipeline.add_all(stages).finish(), source.plan.options);
  }
  // A router keeps $documents to itself, where it can neither join nor spill to disk. $facet gives one
  // document whatever the collection holds, and that carries the rows to a shard.
  pipeline.add(doc("$limit", 1)).add(doc("$facet", doc("ignored", bson::array({doc("$count", "count")}))));
  pipeline.add(doc("$replaceWith", doc("row", bson::literal(rows))))
      .add(doc("$unwind", "$row"))
      .add(doc("$replaceWith", "$row"));
  return mongo::aggregate_command(source.catalog.inputs.front().name, pipeline.add_all(stages).finish(),
                                  source.plan.options);
}

}  // namespace viewtide::refresh
