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
  } catch (const detect::Discontinuity&) {
    discontinuity_ = std::current_exception();
  }
}

std::unique_ptr<detect::Feed> HeadStart::changes(detect::Tracker& tracker, bson::Value after,
                                                 bson::Value through) {
  auto feed = std::move(feed_);
  const bool wanted = after == after_ && through == through_;
  if (wanted && discontinuity_) std::rethrow_exception(discontinuity_);
  return wanted && feed ? std::move(feed) : tracker.changes(after, through);
}

}  // namespace viewtide::refresh
