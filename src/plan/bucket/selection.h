#pragma once

#include <optional>
#include <span>
#include <string>

#include "plan/bucket/buckets.h"

namespace viewtide::plan {

struct Bucket {
  bson::Owned key;  // an array of the plan's components
  // Its period, if the plan has one and the bucket's date is not null.
  std::optional<Date> start;
  std::optional<Date> end;
  Duration slack{};       // how far outside that a member can lie
  bool occupied = false;  // a member of it has been seen in this refresh
};

// Some buckets, as the first stages of a pipeline over the source or the target.
struct Selection {
  bson::Owned source_filter;  // takes at least their members, and can use indexes
  bson::Owned source_stages;  // follow the filter: the user's stages before the group, and the exact test
  bson::Owned target_stages;  // take exactly their rows
};

// The most buckets that one Selection should name.
size_t most_selected(const plan::BucketPlan& plan);

Selection select(const plan::BucketPlan& plan, std::span<const Bucket> buckets);
// Every bucket, or those that end after `cutoff`.
Selection select_all(const plan::BucketPlan& plan, std::optional<Date> cutoff);

// Stages that turn documents into their distinct buckets, to be read by bucket_from. `key` is an expression.
bson::Owned to_buckets(const plan::BucketPlan& plan, bson::Value key);
Bucket bucket_from(bson::Value found);

}  // namespace viewtide::plan
