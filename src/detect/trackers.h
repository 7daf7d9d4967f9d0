#pragma once

#include <memory>
#include <vector>

#include "detect/watermark.h"

namespace viewtide::detect {

// Follows all of a view's inputs: each that has a watermark by that, and the rest by one change stream.
// A position has the stream's fields and those of the source's watermark, and a document for each other
// watermark.
class Trackers final : public Tracker {
 public:
  // `stream` is null if every input has a watermark. `checkpoint` is missing if it must not be built on.
  Trackers(ReadPoint& point, const plan::Catalog& catalog, const plan::Plan& plan, size_t batch_size,
           std::unique_ptr<Tracker> stream, bson::Value checkpoint);

  bson::Owned position() override;
  std::unique_ptr<ChangeCursor> changes(const Slice& slice) override;

  // By input, and null for one that the stream follows.
  const std::vector<std::unique_ptr<WatermarkTracker>>& watermarks() const { return watermarks_; }

 private:
  ReadPoint& point_;
  std::unique_ptr<Tracker> stream_;
  std::vector<std::unique_ptr<WatermarkTracker>> watermarks_;
};

}  // namespace viewtide::detect
