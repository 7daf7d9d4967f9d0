#include "strategy/bucket/bucket_writer.h"

#include <algorithm>

#include "bson/ordered_key.h"
#include "mongo/error.h"
#include "mongo/filters.h"
#include "publish/refusals.h"

namespace viewtide::strategy {

using plan::Bucket;
using publish::refusal_of;
using Kind = control::Rejection::Kind;
using Strays = publish::QueryWriter::Strays;

BucketWriter::BucketWriter(BucketSource& source, publish::QueryWriter& target, size_t batch_size,
                           std::optional<Date> frozen_through, control::Quarantine& quarantine,
                           control::RowCounts& counts)
    : source_(source),
      target_(target),
      batch_size_(std::min(plan::most_selected(source.plan()), batch_size)),
      frozen_through_(frozen_through),
      quarantine_(quarantine),
      counts_(counts) {}

std::vector<BucketWriter::Buckets> BucketWriter::in_batches(Buckets buckets) const {
  std::vector<Buckets> batches;
  for (; !buckets.empty(); buckets = buckets.subspan(batches.back().size())) {
    batches.push_back(buckets.first(std::min(batch_size_, buckets.size())));
  }
  return batches;
}

void BucketWriter::write(Buckets buckets) {
  for (const Buckets batch : in_batches(buckets)) {
    if (!refusal_of([&] { merge(batch); })) continue;
    // A bucket that loses a document may lose its last one, whatever was seen of it before.
    std::vector<Bucket> unsure(batch.begin(), batch.end());
    for (Bucket& bucket : unsure) bucket.occupied = false;
    if (source_.quarantine_failing(plan::select(source_.plan(), batch)) &&
        !refusal_of([&] { merge(unsure); })) {
      continue;
    }
    for (Bucket& bucket : unsure) put_off_.emplace(bson::ordered_key(bucket.key), std::move(bucket));
  }
}

void BucketWriter::merge(Buckets buckets) {
  // The sure ones come first: they give one row each, so there is nothing to compare or delete.
  std::vector<Bucket> ordered(buckets.begin(), buckets.end());
  const Buckets unsure = std::ranges::stable_partition(ordered, [&](const Bucket& bucket) {
    return bucket.occupied && source_.plan().one_row_per_group && !bucket.key.empty() &&
           !has_value(bucket.key, bson::Type::null) && !has_value(bucket.key, bson::Type::array);
  });
  const size_t sure = ordered.size() - unsure.size();

  // A $merge keeps one of the server's cores busy, so part of a large one runs beside the rest of the work.
  constexpr size_t kWorthSplitting = 200;
  const size_t aside = sure < kWorthSplitting ? 0 : std::min(sure, ordered.size() * 3 / 5);
  std::future<void> beside;
  if (aside > 0) beside = target_.merge_in_background(rows_of(std::span(ordered).first(aside)));

  const auto found =
      unsure.empty() ? publish::QueryWriter::Survey{} : target_.survey(rows_of(unsure), Strays::remove);
  const bool has_work = found.differing > 0 || sure > aside;
  const int64_t written = has_work ? target_.merge(rows_of(std::span(ordered).subspan(aside)), found) : 0;
  if (beside.valid()) beside.get();
  counts_.written += written + static_cast<int64_t>(sure);
  for (const Bucket& bucket : buckets) quarantine_.release(Kind::bucket, bucket.key);
}

void BucketWriter::finish() {
  std::vector<Bucket> buckets;
  for (auto& [key, bucket] : std::exchange(put_off_, {})) buckets.push_back(std::move(bucket));
  for (const Bucket& bucket : buckets) quarantine_.release(Kind::bucket, bucket.key);
  if (buckets.empty() || try_at_once(buckets)) return;
  for (const Buckets batch : in_batches(buckets)) write_or_reject(batch);
}

// If that fails, it readies the target for writing the buckets a few at a time.
bool BucketWriter::try_at_once(Buckets buckets) {
  std::vector<publish::RowQuery> queries;
  for (const Buckets batch : in_batches(buckets)) queries.push_back(rows_of(batch));
  std::optional<int64_t> written;
  const auto refusal = refusal_of([&] {
    for (const publish::RowQuery& query : queries) target_.survey(query, Strays::remove);
    written = target_.write_at_once(queries);
  });
  counts_.written += written.value_or(0);
  if (written) return true;
  // A view that is about to halt keeps the rows that it has.
  if (refusal && quarantine_.halts()) {
    if (refusal->code != mongo::code::kDuplicateKey) return false;
    throw Error(refusal->cause + ". Mend the data or the pipeline; the next refresh tries again");
  }
  // A frozen row must outlive a successor that is refused.
  std::vector<Bucket> live;
  std::ranges::copy_if(buckets, std::back_inserter(live),
                       [&](const Bucket& bucket) { return !is_frozen(bucket); });
  for (const Buckets batch : in_batches(live)) refusal_of([&] { target_.make_way(rows_of(batch)); });
  return false;
}

void BucketWriter::write_or_reject(Buckets buckets) {
  plan::Selection selection = plan::select(source_.plan(), buckets);
  const publish::RowQuery query = source_.rows_of(selection);
  const auto work = [&] {
    target_.survey(query, Strays::remove);
    counts_.written += target_.write_by_pages(query);
  };
  if (buckets.size() > 1) {
    if (!refusal_of(work)) return;
    write_or_reject(buckets.first(buckets.size() / 2));
    return write_or_reject(buckets.subspan(buckets.size() / 2));
  }
  selection.source_filter = mongo::equals_any("_id", {});
  const publish::RowQuery without_members = source_.rows_of(selection);
  const auto cause =
      publish::recurring_refusal(work, [&] { target_.survey(without_members, Strays::count); });
  if (!cause) return;
  quarantine_.add({Kind::bucket, buckets.front().key, *cause});
  if (!is_frozen(buckets.front())) target_.survey(without_members, Strays::withdraw);
}

}  // namespace viewtide::strategy
