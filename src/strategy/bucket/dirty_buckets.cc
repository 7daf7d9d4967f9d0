#include "strategy/bucket/dirty_buckets.h"

#include <algorithm>

#include "base/hash.h"
#include "bson/ordered_key.h"

namespace viewtide::strategy {

bool DirtyBuckets::add(plan::Bucket bucket, Why why) {
  constexpr size_t kMostBytes = size_t{2} << 20U;
  if (cutoff_ && bucket.end && *bucket.end <= *cutoff_) {
    if (why == Why::changed) late_.insert(digest(bson::ordered_key(bucket.key)));
    return false;
  }
  const auto [entry, added] = gathered_.try_emplace(bson::ordered_key(bucket.key), bucket);
  entry->second.occupied = entry->second.occupied || bucket.occupied;
  if (added) bytes_ += entry->first.size() + sizeof bucket;
  if (bytes_ >= kMostBytes) flush();
  return true;
}

void DirtyBuckets::flush() {
  std::vector<plan::Bucket> live;
  for (auto& [order, bucket] : std::exchange(gathered_, {})) live.push_back(std::move(bucket));
  bytes_ = 0;
  std::ranges::stable_sort(live, {}, &plan::Bucket::start);
  writer_.write(live);
}

void find_written_buckets(const BucketWriter& writer, const BucketSource::Found& found) {
  const plan::BucketPlan& plan = writer.source().plan();
  writer.target().read(plan::to_buckets(plan, plan.row_key())).for_each([&](bson::Value result) {
    found(plan::bucket_from(result));
  });
}

}  // namespace viewtide::strategy
