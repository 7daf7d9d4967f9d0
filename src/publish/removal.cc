#include "publish/removal.h"

#include <algorithm>

#include "mongo/cursor.h"
#include "publish/indexes.h"
#include "publish/row_writer.h"

namespace viewtide::publish {
namespace {

void withdraw_every_row(control::Fence& fence, const plan::Ownership& owns, const mongo::Collection& target) {
  mongo::Client& client = fence.client();
  const RowFormat format{.merger = RowMerger(owns),
                         .routing = routing_of(client, mongo::describe_deployment(client), target)};
  RowWriter writer(fence, target.name, format);
  bson::DocumentBuilder keys;
  for (const std::string& name : plan::top_levels_of(owns.identity())) keys.add(name, 1);
  const bson::Owned batch = bson::doc("batchSize", 1000);
  const bson::Owned query = bson::doc(
      {{"find", target.name.collection}, {"filter", format.merger.scope()}, {"projection", keys.finish()}});
  mongo::Cursor cursor(client, target.name.database, bson::joined(query, batch));
  do {
    std::vector<dataflow::Row> rows;
    for (const auto& [index, document] : cursor.batch()) {
      const bson::Owned values = format.key().values_of(document);
      rows.push_back({.key = format.key().encode(values), .key_values = values});
    }
    std::ranges::sort(rows, {}, &dataflow::Row::key);
    control::RowCounts counts;
    writer.write(rows, {}, counts);
  } while (cursor.fetch(batch));
}

// A validator and an index are the application's too.
bool has_foreign_parts(mongo::Client& client, const control::Record& record,
                       const mongo::Collection& target) {
  const plan::Ownership& owns = record.contents.owns;
  const bson::Owned bare = bson::doc("$nor", bson::array({plan::Ownership::having_any(owns.paths)}));
  const bson::Owned foreign = bson::doc(
      "$or", bson::array({owns.having_foreign_fields(), owns.has_bare_rows ? bson::Owned() : bare}));
  const std::vector<bson::Owned> others =
      missing_indexes(mongo::list_indexes(client, target), record.indexes);
  return target.options["validator"].present() ||
         std::ranges::any_of(others,
                             [](const bson::Owned& index) { return index["name"].as_string() != "_id_"; }) ||
         mongo::find_one(client, target.name, foreign).present();
}

}  // namespace

Removed remove_from_target(control::Fence& fence, const control::Record& record,
                           const mongo::Collection& target) {
  mongo::Client& client = fence.client();
  const plan::Ownership& owns = record.contents.owns;
  const std::vector<control::Writer> writers =
      control::writers_of(client, target.name.database, {target.name.collection});
  const bool is_alone = std::ranges::all_of(
      writers, [&](const control::Writer& writer) { return writer.view == fence.id().view; });
  const bool has_it_all = owns.is_whole_collection() || (owns.inserts && !owns.filter.present() && is_alone &&
                                                         !has_foreign_parts(client, record, target));
  if (has_it_all) {
    client.run_durably(target.name.database, bson::doc("drop", target.name.collection));
    return Removed::collection;
  }
  // A unique one would refuse a second document without the field. Another view may be relying on one.
  std::vector<bson::Owned> our_indexes = record.indexes;
  if (is_alone) align_indexes(client, fence, {}, target, our_indexes);
  withdraw_every_row(fence, owns, target);
  return owns.has_fields() ? Removed::fields : Removed::rows;
}

}  // namespace viewtide::publish
