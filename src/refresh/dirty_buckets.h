#pragma once

#include <map>
#include <set>
#include <string>

#include "refresh/bucket_writer.h"

namespace viewtide::refresh {

// Gathers the buckets that changes have touched, and has them written whenever enough have gathered. The
// server works out which bucket a document is in. Frozen buckets are counted and left alone.
class DirtyBuckets {
 public:
  // Buckets that end at or before `cutoff` are frozen.
  DirtyBuckets(const Attempt& attempt, BucketWriter& writer, std::optional<Date> cutoff);

  // The buckets that the source's documents matching `filter` are members of.
  void add_members(bson::Value filter);
  void add_members_by_id(std::span<const bson::Value> ids);
  // Those, and those that they would be members of but for the view's filters, and so may have left.
  void add_candidates(bson::Value filter);
  // The same two for earlier states of documents. False if the pipeline fails on any of those.
  bool add_former_members(const std::vector<bson::Value>& documents);
  bool add_former_candidates(const std::vector<bson::Value>& documents);
  // The buckets that have rows in `target`, of those for which `wanted` holds.
  void add_rows(const mongo::Namespace& target, const std::function<bool(const Bucket&)>& wanted);
  // The buckets that end at or before `cutoff`, have members, and have no rows in `target`.
  void add_missing_history(const mongo::Namespace& target, Date cutoff);
  // False if the bucket is frozen.
  bool add_key(bson::Value key);

  // Whether frozen buckets that are added from now on count as late changes. What is merely read again does
  // not.
  void count_late(bool counting) { counting_late_ = counting; }

  // Writes what has gathered.
  void flush();

 private:
  // `first` are stages that read just the documents which `filter` matches, if there is a better way than it.
  void add_members(bson::Value filter, bson::Value first, bool occupied);
  void add_matching(bson::Value filter, bson::Value stages, bool occupied, bson::Value first = {});
  bool add_documents(std::span<const bson::Value> documents, bson::Value stages);
  bool add(Bucket bucket);

  const Attempt& attempt_;
  const plan::Buckets& plan_;
  // Stages from documents to their buckets.
  bson::Owned to_members_;
  bson::Owned to_candidates_;
  BucketWriter& writer_;
  std::optional<Date> cutoff_;
  std::function<bool(const Bucket&)> is_passed_over_;
  std::map<std::string, Bucket> gathered_;
  size_t bytes_ = 0;
  bool counting_late_ = false;
  std::set<std::string> late_;  // digests of keys
};

}  // namespace viewtide::refresh
