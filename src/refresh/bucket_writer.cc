#include "refresh/bucket_writer.h"

#include <algorithm>
#include <future>

#include "bson/builder.h"
#include "mongo/filters.h"
#include "plan/whole_pipeline.h"
#include "refresh/batcher.h"
#include "refresh/culprits.h"

namespace viewtide::refresh {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;
using Kind = publish::Rejection::Kind;

// Rows as { key, id, row }, in the order of their keys. Inside a document, arrays sort whole, as ordered keys
// do. A window's rows are the source's documents, which stay on the server.
Owned sorted_keys(const delta::RowKey& key, const plan::Buckets& plan) {
  bson::DocumentBuilder values;
  for (size_t i = 0; i < key.fields().size(); ++i) {
    values.add("f" + std::to_string(i), plan::null_if_missing("$" + key.fields()[i]));
  }
  return array({doc("$replaceWith", doc({{"key", values.finish()},
                                         {"id", "$_id"},
                                         {"row", plan.grouping ? Owned("$$ROOT") : Owned()}})),
                doc("$sort", doc("key", 1))});
}

// Steps through what sorted_keys gives.
class KeyReader {
 public:
  explicit KeyReader(mongo::Cursor cursor) : cursor_(std::move(cursor)), entry_(cursor_.batch().begin()) {
    settle();
  }

  bool valid() const { return entry_ != Value::end(); }
  const std::string& key() const { return key_; }
  Value operator[](std::string_view field) const { return entry_->value[field]; }
  void next() {
    ++entry_;
    settle();
  }

 private:
  void settle() {
    while (!valid() && cursor_.fetch()) entry_ = cursor_.batch().begin();
    if (valid()) key_ = delta::RowKey::encode((*this)["key"]);
  }

  mongo::Cursor cursor_;
  bson::FieldIterator entry_;
  std::string key_;
};

[[noreturn]] void refuse(const delta::RowKey& key, Value values, const std::string& flaw) {
  bson::DocumentBuilder named;
  size_t index = 0;
  for (const bson::Field& value : values) named.add(key.fields().at(index++), value.value);
  throw publish::RowRefused({.key_values = named.finish()}, flaw);
}

bool is_written(Value produced, Value existing, const std::vector<std::string>& stamps) {
  const auto comparable = [&](Value row) {
    Owned rest = bson::with(row, "_id", {});
    for (const std::string& stamp : stamps) rest = bson::with(rest, stamp, {});
    return rest;
  };
  return produced.present() && comparable(produced) == comparable(existing);
}

bool has_value(Value values, bson::Type type) {
  for (const bson::Field& field : values) {
    if (field.value.is(type)) return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> cause_of_refusal(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const publish::RowRefused& refusal) {
    return refusal.what();
  } catch (const mongo::Error& error) {
    if (error.fault() != mongo::Fault::rejected) throw;
    return error.what();
  }
}

BucketWriter::BucketWriter(const Attempt& attempt, mongo::Namespace target)
    : attempt_(attempt),
      plan_(attempt.source.plan),
      target_(std::move(target)),
      format_(attempt.delivery.row_format(attempt.point.as_of())) {}

void BucketWriter::write(std::span<const Bucket> buckets) {
  const size_t most = std::min(most_selected(*plan_.buckets), attempt_.view.batch_size);
  while (!buckets.empty()) {
    const auto some = buckets.first(std::min(most, buckets.size()));
    for (const Bucket& bucket : some) attempt_.quarantine.release(Kind::bucket, bucket.key);
    write_or_reject(some, true);
    buckets = buckets.subspan(some.size());
  }
}

void BucketWriter::write_or_reject(std::span<const Bucket> buckets, bool look_for_culprits) {
  const auto cause = cause_of_refusal([&] { write_all(buckets); });
  if (!cause) return;
  // A bucket that loses a document may lose its last one, whatever was seen of it before.
  std::vector<Bucket> doubtful(buckets.begin(), buckets.end());
  for (Bucket& bucket : doubtful) bucket.occupied = false;
  if (look_for_culprits && quarantine_culprits(select(plan_, buckets))) {
    return write_or_reject(doubtful, false);
  }
  if (buckets.size() > 1) {
    write_or_reject(std::span(doubtful).first(buckets.size() / 2), false);
    return write_or_reject(std::span(doubtful).subspan(buckets.size() / 2), false);
  }

  Selection nothing = select(plan_, buckets);
  nothing.source_filter = mongo::equals_any("_id", {});
  merge(nothing, false);  // if this fails too, the bucket is not to blame
  const Bucket& bucket = buckets.front();
  attempt_.quarantine.add({Kind::bucket, bucket.key, *cause});
  if (!bucket.end || bucket.end > attempt_.freezing.cutoff) survey(nothing, Strays::remove);
}

void BucketWriter::write_all(std::span<const Bucket> buckets) {
  // The sure ones come first: they give one row each, so there is nothing to compare or delete.
  std::vector<Bucket> ordered(buckets.begin(), buckets.end());
  const std::span<const Bucket> doubtful = std::ranges::stable_partition(ordered, [&](const Bucket& bucket) {
    return bucket.occupied && plan_.buckets->one_row_per_group && !bucket.key.empty() &&
           !has_value(bucket.key, bson::Type::null) && !has_value(bucket.key, bson::Type::array);
  });
  const size_t sure = ordered.size() - doubtful.size();

  // A $merge keeps one of the server's cores busy, so part of a large one runs beside the rest of the work.
  constexpr size_t kWorthSplitting = 200;
  const size_t aside = sure < kWorthSplitting ? 0 : std::min(sure, ordered.size() * 3 / 5);
  std::future<void> beside;
  if (aside > 0) {
    beside = std::async(std::launch::async, &publish::Merge::run,
                        prepare_merge(select(plan_, std::span(ordered).first(aside))),
                        std::ref(attempt_.second_client));
  }
  const Survey found = doubtful.empty() ? Survey{} : survey(select(plan_, doubtful), Strays::remove);
  if (found.differing > 0 || sure > aside) {
    merge(select(plan_, std::span(ordered).subspan(aside)), found.null_keys);
  }
  if (beside.valid()) beside.get();
  attempt_.outcome.rows.written += found.differing + static_cast<int64_t>(sure);
}

bool BucketWriter::quarantine_culprits(const Selection& selection) {
  bson::ArrayBuilder probe;
  probe.add_all(selection.source_stages).add(plan_.buckets->rest.first()).add(plan::measuring_stage());
  const size_t before = attempt_.quarantine.size();
  find_culprits(attempt_.point, attempt_.view.source,
                sparing_quarantined(selection.source_filter, attempt_.quarantine), probe.finish(),
                plan_.options,
                [&](publish::Rejection rejection) { attempt_.quarantine.add(std::move(rejection)); });
  return attempt_.quarantine.size() > before;
}

Owned BucketWriter::rows_of(const Selection& selection, const Owned& after) const {
  bson::ArrayBuilder pipeline;
  pipeline.add(doc("$match", sparing_quarantined(selection.source_filter, attempt_.quarantine)));
  return pipeline.add_all(selection.source_stages).add_all(plan_.buckets->rest).add_all(after).finish();
}

BucketWriter::Survey BucketWriter::survey(const Selection& selection, Strays strays) {
  constexpr size_t kMostDeletes = 5000;
  const Owned keys = sorted_keys(format_.key, *plan_.buckets);
  KeyReader produced(attempt_.point.aggregate(attempt_.view.source, rows_of(selection, keys), plan_.options));
  const Owned existing_keys = bson::ArrayBuilder().add_all(selection.target_stages).add_all(keys).finish();
  KeyReader existing({attempt_.client, target_.database, mongo::aggregate_command(target_, existing_keys)});

  Survey found;
  std::vector<Owned> doomed;
  const auto take_stray = [&] {
    ++found.existing;
    ++found.strays;
    if (strays == Strays::remove) doomed.emplace_back(existing["id"]);
    if (doomed.size() == kMostDeletes) remove(doomed);
    existing.next();
  };
  for (std::string previous; produced.valid(); produced.next()) {
    if (has_value(produced["key"], bson::Type::array)) {
      refuse(format_.key, produced["key"], "a key cannot be an array");
    }
    if (produced.key() == previous) {
      refuse(format_.key, produced["key"],
             "two rows have this key. Set `key` to fields that tell rows apart");
    }
    previous = produced.key();
    ++found.differing;
    found.null_keys = found.null_keys || has_value(produced["key"], bson::Type::null);
    while (existing.valid() && existing.key() < previous) take_stray();
    if (existing.valid() && existing.key() == previous) {
      ++found.existing;
      if (is_written(produced["row"], existing["row"], format_.stamps)) --found.differing;
      existing.next();
    }
  }
  while (existing.valid()) take_stray();
  remove(doomed);
  return found;
}

void BucketWriter::remove(std::vector<Owned>& ids) {
  if (ids.empty()) return;
  check_not_replaced(attempt_.client, attempt_.source);  // a dropped source gives no rows, and no error
  const std::vector<Value> all(ids.begin(), ids.end());
  for (std::span<const Value> rest = all; !rest.empty();) {
    const auto some = first_few(rest, rest.size());
    const Owned statement = doc({{"q", mongo::equals_any("_id", some)}, {"limit", 0}});
    attempt_.delivery.write_rows([&](const publish::Send& send) {
      send(doc({{"delete", target_.collection}, {"deletes", array({statement})}}));
    });
    attempt_.outcome.rows.deleted += static_cast<int64_t>(some.size());
    rest = rest.subspan(some.size());
  }
  ids.clear();
}

publish::Merge BucketWriter::prepare_merge(const Selection& selection) const {
  return {attempt_.delivery.fence(),
          attempt_.view.source,
          rows_of(selection, {}),
          bson::with(plan_.options, "readConcern", attempt_.point.read_concern()),
          target_,
          format_};
}

void BucketWriter::merge(const Selection& selection, bool null_keys) {
  try {
    prepare_merge(selection).run(attempt_.client);
  } catch (const Overtaken&) {
    attempt_.delivery.fence().lease().renew();  // says so if another worker has had the view meanwhile
    throw;
  }
  if (null_keys) write_null_keyed(selection);
}

void BucketWriter::write_null_keyed(const Selection& selection) {
  const Owned only_those = array({doc("$match", doc("$expr", publish::has_null_key(format_.key)))});
  const Owned batch = doc("batchSize", 1000);
  mongo::Cursor cursor = attempt_.point.aggregate(attempt_.view.source, rows_of(selection, only_those),
                                                  bson::with(plan_.options, "cursor", batch));
  do {
    std::vector<delta::Row> rows;
    for (const auto& [index, row] : cursor.batch()) {
      const Owned values = format_.key.values_of(row);
      rows.push_back({.key = delta::RowKey::encode(values),
                      .key_values = values,
                      .document = delta::with_id_first(row, row["_id"])});
    }
    std::ranges::sort(rows, {}, &delta::Row::key);
    const auto writes = publish::RowWrites::differing(attempt_.client, target_, rows, format_, {});
    if (!writes.empty()) {
      attempt_.delivery.write_rows([&](const publish::Send& send) { writes.send(target_.collection, send); });
    }
  } while (cursor.fetch(batch));
}

}  // namespace viewtide::refresh
