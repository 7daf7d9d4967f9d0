#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/analysis/period.h"
#include "plan/stage.h"

namespace viewtide::plan {

// One part of a bucket's key.
struct Component {
  std::string name;  // within the $group's _id; empty if it is the whole of it
  // The source's field that it equals, if there is one. For an unwound array, that some element equals.
  std::string source_path;
  bool unwound = false;
  std::string target_path;
};

// How the `bucket` strategy cuts a view up. A bucket is all documents whose key, an array of components, is
// the same once missing is taken for null. It holds whole groups or partitions, so its rows depend on it
// alone.
struct BucketPlan {
  std::vector<Component> components;
  std::optional<Period> period;

  bson::Owned before;  // the stages before the one that groups
  bson::Owned key;     // a bucket's key, as an expression over what those give
  bson::Owned rest;    // from the stage that groups to the end

  bson::Owned to_members;  // `before` without its sorting
  // Stages and a key that give the bucket which a document would be in if nothing dropped it, since it may
  // have just left the view.
  bson::Owned to_candidates;
  bson::Owned candidate_key;
  // The top-level fields that decide a document's buckets. Empty if it may take any.
  std::vector<std::string> deciding_fields;
  // The source's paths that the key is computed from, where they are known. Tombstones must carry them.
  std::optional<std::vector<std::string>> key_inputs;

  bool grouping = false;  // by $group; otherwise a bucket is a partition of $setWindowFields
  // The target's _id is the document of the components, and nothing else.
  bool id_is_components = false;
  // Each group gives exactly one row, under its own _id. A bucket that has a member then has no row to
  // delete.
  bool one_row_per_group = false;
  bool dates_only = false;  // the period's field can hold nothing but dates
  // A command that the user must run before the view can be refreshed, if there is one.
  std::string prerequisite;

  // A bucket's key as an expression over a row of the target.
  bson::Owned row_key() const;
  // An expression: whether the bucket with this key ends after `cutoff`. True where it has no period.
  bson::Owned ends_after(bson::Value bucket_key, Date cutoff) const;
};

// The period of the first $group's key, whether or not `bucket` can keep the stages.
std::optional<Period> period_of_groups(std::span<const Stage> stages);

// `stages` have their ties broken. Throws UsageError, with the reason, if `bucket` cannot keep them.
BucketPlan cut_into_buckets(std::span<const Stage> stages, std::span<const std::string> row_key);

}  // namespace viewtide::plan
