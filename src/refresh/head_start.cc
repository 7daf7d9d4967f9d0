#include "refresh/head_start.h"

#include <utility>

namespace viewtide::refresh {
namespace {

class Begun final : public detect::Feed {
 public:
  explicit Begun(std::unique_ptr<detect::Feed> rest) : first_(rest->next()), rest_(std::move(rest)) {}

  std::vector<detect::Change> next() override {
    return first_.empty() ? rest_->next() : std::exchange(first_, {});
  }

 private:
  std::vector<detect::Change> first_;
  std::unique_ptr<detect::Feed> rest_;
};

}  // namespace

HeadStart::HeadStart(detect::Tracker& tracker, const detect::Slice& slice)
    : after_(slice.after), through_(slice.through) {
  try {
    if (after_ != through_) feed_ = std::make_unique<Begun>(tracker.changes(slice));
  } catch (const detect::Discontinuity&) {
    reason_to_rescan_ = std::current_exception();
  }
}

std::unique_ptr<detect::Feed> HeadStart::changes(detect::Tracker& tracker, const detect::Slice& slice) {
  auto feed = std::move(feed_);
  const bool wanted = slice.after == after_ && slice.through == through_;
  if (wanted && reason_to_rescan_) std::rethrow_exception(reason_to_rescan_);
  return wanted && feed ? std::move(feed) : tracker.changes(slice);
}

}  // namespace viewtide::refresh
