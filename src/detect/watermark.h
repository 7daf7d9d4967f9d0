#pragma once

#include "detect/query_changes.h"
#include "detect/stamps.h"

namespace viewtide::detect {

// Follows a source by its watermark, and its deletes by their tombstones. A position is { mark, tombstones,
// asOf }. The view's own $match plays no part in this: a soft delete is a document leaving it.
class WatermarkTracker final : public Tracker {
 public:
  // For one of the catalog's inputs. `checkpoint` is its last position, or missing if it must not be built
  // on.
  WatermarkTracker(ReadPoint& point, const config::Watermark& watermark, const mongo::Collection& source,
                   size_t input, size_t batch_size, bson::Value checkpoint);

  bson::Owned position() override;
  std::unique_ptr<ChangeCursor> changes(const Slice& slice) override;

  // The two halves of `changes`, for a reader that leaves the documents on the server.
  std::vector<DirtyQuery> source_queries(bson::Value after, bson::Value through);
  std::vector<DirtyQuery> tombstone_queries(bson::Value after, bson::Value through);

  const Stamps& stamps() const { return source_; }
  // As of the last position.
  const OddStamps& odd_stamps() const { return odd_; }

 private:
  ReadPoint& point_;
  const config::Watermark& watermark_;
  size_t input_;
  size_t batch_size_;
  Stamps source_;
  std::optional<Stamps> tombstones_;
  bson::Owned position_;
  int generation_ = -1;
  OddStamps odd_;
};

}  // namespace viewtide::detect
