#include "refresh/stream_share.h"

#include <algorithm>
#include <utility>

namespace viewtide::refresh {

std::unique_ptr<detect::Tracker> StreamShare::follow(const detect::Following& following,
                                                     std::unique_ptr<detect::Tracker> own,
                                                     std::function<void()> push) {
  const detect::StreamFilter& filter = following.filter;
  if (subscription_ && subscription_->filter() != filter) subscription_.reset();
  if (!own) return nullptr;
  if (!subscription_) subscription_ = streams_.of(filter.database).subscribe(filter, on_change_);
  return subscription_->tracker(following, std::move(own), std::move(push));
}

void StreamShare::rewind_if_busy(detect::ReadPoint& point, const std::optional<control::Record>& record,
                                 bool busy) {
  const auto before = std::exchange(last_fixed_, {{point.time().value_or(bson::Timestamp{}), point.as_of()}});
  if (!busy || !record || !before || !subscription_ || !point.reads_snapshots()) return;
  if (record->as_of > before->as_of) return;  // it has moved on while the view was idle
  const auto passed = subscription_->latest_passed();
  if (!passed || *passed <= std::max(before->time, record->checkpoint["time"].as_timestamp()) ||
      passed > point.time()) {
    return;
  }
  point.go_back_to(*passed, before->as_of);
  on_change_();  // the rest is for the next refresh
}

}  // namespace viewtide::refresh
