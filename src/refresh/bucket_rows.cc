#include "refresh/bucket_rows.h"

#include <algorithm>

#include "bson/builder.h"
#include "mongo/error.h"

namespace viewtide::refresh {

std::optional<int64_t> BucketRows::write_at_once(std::span<const bson::Owned> pipelines) {
  constexpr size_t kMostRows = 20'000;
  constexpr size_t kMostBytes = size_t{8} << 20U;
  Rows all;
  size_t bytes = 0;
  const auto fits = [&] { return all.size() <= kMostRows && bytes <= kMostBytes; };
  for (const bson::Owned& pipeline : pipelines) {
    for_each_page(pipeline, [&](Rows& rows) {
      for (delta::Row& row : rows) bytes += all.emplace_back(std::move(row)).document.bytes().size();
      return fits();
    });
    if (!fits()) return std::nullopt;
  }
  return send(writes_for(all));
}

int64_t BucketRows::write_by_pages(bson::Value pipeline) {
  int64_t written = 0;
  for_each_page(pipeline, [&](Rows& rows) {
    written += send(writes_for(rows));
    return true;
  });
  return written;
}

void BucketRows::make_way(bson::Value pipeline) {
  for_each_page(pipeline, [&](Rows& rows) {
    publish::RowWrites writes = writes_for(rows);
    writes.drop_all_but_deletes();
    if (!writes.empty() && attempt_.delivery.must_lose_nothing()) {
      publish::block_adoption(attempt_.view, writes.deletes());
    }
    send(writes);
    return true;
  });
}

void BucketRows::for_each_page(bson::Value pipeline, const std::function<bool(Rows&)>& visit) const {
  const bson::Owned batch = bson::doc("batchSize", 1000);
  mongo::Cursor cursor = attempt_.point.aggregate(attempt_.view.source, pipeline,
                                                  bson::with(attempt_.source.plan.options, "cursor", batch));
  for (bool more = true; more;) {
    Rows rows;
    for (const auto& [index, row] : cursor.batch()) {
      const bson::Owned values = format_.key.values_of(row);
      rows.push_back({.key = delta::RowKey::encode(values),
                      .key_values = values,
                      .document = delta::with_id_first(row, row["_id"])});
    }
    more = visit(rows) && cursor.fetch(batch);
  }
}

publish::RowWrites BucketRows::writes_for(Rows& rows) try {
  mongo::Client& client = attempt_.client;
  if (!unique_keys_)
    unique_keys_.emplace(mongo::list_indexes(client, mongo::describe_collection(client, target_)));
  std::ranges::sort(rows, {}, &delta::Row::key);
  return publish::RowWrites::differing(client, target_, rows, format_, *unique_keys_);
} catch (const mongo::Error& error) {
  error.rethrow_as_no_fault_of_data();
}

int64_t BucketRows::send(const publish::RowWrites& writes) const {
  if (writes.empty()) return 0;
  attempt_.delivery.write_rows(
      [&](const publish::Send& to_target) { writes.send(target_.collection, to_target); });
  return writes.rows_written();
}

}  // namespace viewtide::refresh
