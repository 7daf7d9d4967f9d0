#include "detect/trackers.h"

#include <deque>

#include "bson/builder.h"

namespace viewtide::detect {
namespace {

std::string field_of(size_t input) { return "input" + std::to_string(input); }

bson::Value part_of(bson::Value position, size_t input) {
  return input == 0 ? position : position[field_of(input)];
}

class ChainedChanges final : public ChangeCursor {
 public:
  void add(std::unique_ptr<ChangeCursor> listed) { cursors_.push_back(std::move(listed)); }

  std::vector<Change> next() override {
    for (; !cursors_.empty(); cursors_.pop_front()) {
      if (auto changes = cursors_.front()->next(); !changes.empty()) return changes;
    }
    return {};
  }

 private:
  std::deque<std::unique_ptr<ChangeCursor>> cursors_;
};

}  // namespace

Trackers::Trackers(ReadPoint& point, const plan::Catalog& catalog, const plan::Plan& plan, size_t batch_size,
                   std::unique_ptr<Tracker> stream, bson::Value checkpoint)
    : point_(point), stream_(std::move(stream)), watermarks_(plan.watermarks.size()) {
  for (size_t input = 0; input < watermarks_.size(); ++input) {
    if (!plan.watermarks[input]) continue;
    watermarks_[input] = std::make_unique<WatermarkTracker>(
        point, *plan.watermarks[input], catalog.inputs[input], input, batch_size, part_of(checkpoint, input));
  }
}

// Taking a mark can move the read point, and then the marks before it are of an earlier one.
bson::Owned Trackers::position() {
  while (true) {
    const int generation = point_.generation();
    bson::DocumentBuilder position;
    if (stream_) position.add_all(stream_->position());
    for (size_t input = 0; input < watermarks_.size(); ++input) {
      if (!watermarks_[input]) continue;
      input == 0 ? position.add_all(watermarks_[input]->position())
                 : position.add(field_of(input), watermarks_[input]->position());
    }
    if (generation == point_.generation()) return position.finish();
  }
}

std::unique_ptr<ChangeCursor> Trackers::changes(const Slice& slice) {
  auto cursors = std::make_unique<ChainedChanges>();
  if (stream_) cursors->add(stream_->changes(slice));
  for (size_t input = 0; input < watermarks_.size(); ++input) {
    if (watermarks_[input]) {
      cursors->add(watermarks_[input]->changes({part_of(slice.after, input), part_of(slice.through, input)}));
    }
  }
  return cursors;
}

}  // namespace viewtide::detect
