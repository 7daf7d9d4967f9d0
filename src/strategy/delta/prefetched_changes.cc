#include "strategy/delta/prefetched_changes.h"

#include <utility>

namespace viewtide::strategy {
namespace {

class Begun final : public detect::ChangeCursor {
 public:
  explicit Begun(std::unique_ptr<detect::ChangeCursor> rest) : first_(rest->next()), rest_(std::move(rest)) {}

  std::vector<detect::Change> next() override {
    return first_.empty() ? rest_->next() : std::exchange(first_, {});
  }

 private:
  std::vector<detect::Change> first_;
  std::unique_ptr<detect::ChangeCursor> rest_;
};

}  // namespace

PrefetchedChanges::PrefetchedChanges(detect::Tracker& tracker, const detect::Slice& slice)
    : after_(slice.after), through_(slice.through) {
  try {
    if (after_ != through_) cursor_ = std::make_unique<Begun>(tracker.changes(slice));
  } catch (const detect::Discontinuity&) {
    reason_to_rescan_ = std::current_exception();
  }
}

std::unique_ptr<detect::ChangeCursor> PrefetchedChanges::changes(detect::Tracker& tracker,
                                                                 const detect::Slice& slice) {
  auto listed = std::move(cursor_);
  const bool wanted = slice.after == after_ && slice.through == through_;
  if (wanted && reason_to_rescan_) std::rethrow_exception(reason_to_rescan_);
  return wanted && listed ? std::move(listed) : tracker.changes(slice);
}

}  // namespace viewtide::strategy
