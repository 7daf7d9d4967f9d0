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

HeadStart::HeadStart(detect::Tracker& tracker, bson::Value checkpoint)
    : after_(checkpoint), through_(tracker.position()) {
  try {
    if (after_ != through_) feed_ = std::make_unique<Begun>(tracker.changes(after_, through_));
  } catch (const detect::Discontinuity&) {  // it matters only if this slice is wanted, and is then met again
  }
}

std::unique_ptr<detect::Feed> HeadStart::changes(detect::Tracker& tracker, bson::Value after,
                                                 bson::Value through) {
  auto feed = std::move(feed_);
  return feed && after == after_ && through == through_ ? std::move(feed) : tracker.changes(after, through);
}

}  // namespace viewtide::refresh
