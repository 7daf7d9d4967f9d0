#include "refresh/bucket_writer.h"

#include <algorithm>
#include <future>

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "mongo/filters.h"
#include "plan/deferral.h"
#include "plan/whole_pipeline.h"
#include "refresh/batcher.h"
#include "refresh/culprits.h"
#include "refresh/refusals.h"

namespace viewtide::refresh {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;
using Kind = publish::Rejection::Kind;

// Rows as { key, id, row }, in the order of their keys. A window's rows are the source's documents, which
// stay on the server.
Owned sorted_keys(const delta::RowKey& key, const plan::Buckets& plan) {
  return array({doc("$replaceWith", doc({{"key", publish::key_expression(key)},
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
  throw publish::RowRefused({.key_values = publish::named_key(key, values)}, flaw);
}

bool is_written(Value produced, Value existing, const std::vector<std::string>& stamps) {
  const auto comparable = [&](Value row) {
    Owned rest = bson::with(row, "_id", {});
    for (const std::string& stamp : stamps) rest = bson::with(rest, stamp, {});
    return rest;
  };
  const Value id = produced["_id"];
  return produced.present() && comparable(produced) == comparable(existing) &&
         (!id.present() || bson::ordered_key(id) == bson::ordered_key(existing["_id"]));
}

bool has_value(Value values, bson::Type type) {
  for (const bson::Field& field : values) {
    if (field.value.is(type)) return true;
  }
  return false;
}

}  // namespace

BucketWriter::BucketWriter(const Attempt& attempt, mongo::Namespace target)
    : attempt_(attempt),
      plan_(attempt.source.plan),
      target_(std::move(target)),
      format_(attempt.delivery.row_format(attempt.point.as_of())) {}

std::vector<std::span<const Bucket>> BucketWriter::in_batches(std::span<const Bucket> buckets) const {
  const size_t most = std::min(most_selected(*plan_.buckets), attempt_.view.batch_size);
  std::vector<std::span<const Bucket>> batches;
  for (; !buckets.empty(); buckets = buckets.subspan(batches.back().size())) {
    batches.push_back(buckets.first(std::min(most, buckets.size())));
  }
  return batches;
}

void BucketWriter::write(std::span<const Bucket> buckets) {
  for (const auto batch : in_batches(buckets)) {
    if (!refusal_of([&] { write_all(batch); })) continue;
    // A bucket that loses a document may lose its last one, whatever was seen of it before.
    std::vector<Bucket> doubtful(batch.begin(), batch.end());
    for (Bucket& bucket : doubtful) bucket.occupied = false;
    if (quarantine_culprits(select(plan_, batch)) && !refusal_of([&] { write_all(doubtful); })) continue;
    for (Bucket& bucket : doubtful) put_off_.emplace(bson::ordered_key(bucket.key), std::move(bucket));
  }
}

void BucketWriter::finish() {
  std::vector<Bucket> buckets;
  for (auto& [key, bucket] : std::exchange(put_off_, {})) buckets.push_back(std::move(bucket));
  for (const Bucket& bucket : buckets) attempt_.quarantine.release(Kind::bucket, bucket.key);
  if (buckets.empty() || try_at_once(buckets)) return;
  for (const auto batch : in_batches(buckets)) write_or_reject(batch);
}

// If that fails, it readies the target for writing the buckets a few at a time.
bool BucketWriter::try_at_once(std::span<const Bucket> buckets) {
  std::vector<Owned> pipelines;
  for (const auto batch : in_batches(buckets)) pipelines.push_back(rows_of(select(plan_, batch), {}));
  std::optional<int64_t> written;
  const auto refusal = refusal_of([&] {
    for (const auto batch : in_batches(buckets)) survey(select(plan_, batch), Strays::remove);
    written = rows_.write_at_once(pipelines);
  });
  attempt_.outcome.rows.written += written.value_or(0);
  if (written) return true;
  // A view that is about to halt keeps the rows that it has.
  if (refusal && attempt_.quarantine.halts()) {
    if (refusal->code != mongo::code::kDuplicateKey) return false;
    throw Error(refusal->cause + ". Mend the data or the pipeline; the next refresh tries again");
  }
  // A frozen row must outlive a successor that is refused.
  std::vector<Bucket> live;
  std::ranges::copy_if(buckets, std::back_inserter(live),
                       [&](const Bucket& bucket) { return !is_frozen(bucket); });
  for (const auto batch : in_batches(live))
    refusal_of([&] { rows_.make_way(rows_of(select(plan_, batch), {})); });
  return false;
}

void BucketWriter::write_or_reject(std::span<const Bucket> buckets) {
  const Selection selection = select(plan_, buckets);
  const auto work = [&] {
    survey(selection, Strays::remove);
    attempt_.outcome.rows.written += rows_.write_by_pages(rows_of(selection, {}));
  };
  if (buckets.size() > 1) {
    if (!refusal_of(work)) return;
    write_or_reject(buckets.first(buckets.size() / 2));
    return write_or_reject(buckets.subspan(buckets.size() / 2));
  }
  Selection nothing = selection;
  nothing.source_filter = mongo::equals_any("_id", {});
  const auto cause = recurring_refusal(work, [&] { survey(nothing, Strays::count); });
  if (!cause) return;
  const Bucket& bucket = buckets.front();
  attempt_.quarantine.add({Kind::bucket, bucket.key, *cause});
  if (!is_frozen(bucket)) survey(nothing, Strays::remove);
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
  for (const Bucket& bucket : buckets) attempt_.quarantine.release(Kind::bucket, bucket.key);
}

bool BucketWriter::quarantine_culprits(const Selection& selection) {
  bson::ArrayBuilder probe;
  const plan::Stage keyed =
      plan::with_arguments_deferred(plan::stages_of(plan_.buckets->rest).front()).front();
  probe.add_all(selection.source_stages).add(keyed.document()).add(plan::measuring_stage());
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
    ++found.damage.rows;
    found.damage.add_deletes(publish::named_key(format_.key, existing["key"]));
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
      ++found.damage.rows;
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
  if (attempt_.delivery.must_lose_nothing()) publish::block_adoption(attempt_.view, std::ssize(ids));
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
  if (!null_keys) return;
  rows_.write_by_pages(
      rows_of(selection, array({doc("$match", doc("$expr", publish::has_null_key(format_.key)))})));
}

}  // namespace viewtide::refresh
