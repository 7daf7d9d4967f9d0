#pragma once

#include <map>
#include <span>

#include "publish/merge.h"
#include "refresh/attempt.h"
#include "refresh/bucket_rows.h"
#include "refresh/bucket_selection.h"

namespace viewtide::refresh {

// Makes a collection's rows right for chosen buckets, inside MongoDB. Keys and groups' rows come to this
// process; the source's documents do not. Every step can be repeated.
class BucketWriter {
 public:
  BucketWriter(const Attempt& attempt, mongo::Namespace target);

  const mongo::Namespace& target() const { return target_; }

  // Recomputes each bucket from its whole membership, and deletes the rows that it no longer gives. A
  // document that breaks the pipeline goes to the quarantine. Buckets that $merge refuses are put off until
  // `finish`, since the row that is in their way may belong to one that has yet to be written.
  void write(std::span<const Bucket> buckets);
  // Writes what was put off through this process. A bucket that cannot be written goes to the quarantine.
  void finish();

  // The steps of `write`, for a caller that takes all buckets at once. They throw what the server rejects.
  struct Survey {
    int64_t differing = 0;  // rows that the buckets give and that the target is not known to have
    // Of the rows that the target has for the buckets. Its deletes are strays: rows under keys that the
    // buckets do not give.
    Damage damage;
    bool null_keys = false;
  };
  enum class Strays { count, remove };
  // Compares keys. Throws RowRefused for a key that is an array, or that two rows share.
  Survey survey(const Selection& selection, Strays strays);
  void merge(const Selection& selection, bool null_keys);
  // Looks for documents that break the pipeline, and says whether it found any.
  bool quarantine_culprits(const Selection& selection);

 private:
  std::vector<std::span<const Bucket>> in_batches(std::span<const Bucket> buckets) const;
  bool is_frozen(const Bucket& bucket) const { return bucket.end && bucket.end <= attempt_.freezing.cutoff; }
  void write_all(std::span<const Bucket> buckets);
  bool try_at_once(std::span<const Bucket> buckets);
  void write_or_reject(std::span<const Bucket> buckets);
  publish::Merge prepare_merge(const Selection& selection) const;
  void remove(std::vector<bson::Owned>& ids);
  bson::Owned rows_of(const Selection& selection, const bson::Owned& after) const;

  const Attempt& attempt_;
  const plan::Plan& plan_;
  mongo::Namespace target_;
  publish::RowFormat format_;
  BucketRows rows_{attempt_, target_, format_};
  std::map<std::string, Bucket> put_off_;  // by key
};

}  // namespace viewtide::refresh
