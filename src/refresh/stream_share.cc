#include "refresh/stream_share.h"

#include <algorithm>
#include <utility>

#include "detect/change_stream.h"

namespace viewtide::refresh {

std::unique_ptr<detect::Tracker> StreamShare::follow(const detect::Following& following,
                                                     std::unique_ptr<detect::Tracker> own,
                                                     std::function<void()> push) {
  const detect::StreamFilter& filter = following.filter;
  if (subscription_ && subscription_->filter() != filter) subscription_.reset();
  if (!own) return nullptr;
  if (!subscription_) subscription_ = streams_.of(filter.database)->subscribe(filter, on_change_);
  return subscription_->tracker(following, std::move(own), std::move(push));
}

std::unique_ptr<detect::Tracker> follow_input_stream(mongo::Client& client, const config::View& view,
                                                     const preflight::SourceInfo& source,
                                                     const detect::ReadPoint& point, const StreamUse& use) {
  const detect::Following following = detect::Following::of_inputs(source.catalog, source.plan);
  auto own =
      following.filter.collections.empty()
          ? nullptr
          : detect::make_input_tracker(client, source.catalog, source.plan, point, view.batch_size, use.stop);
  if (use.share == nullptr) return own;
  return use.share->follow(following, std::move(own),
                           [push = use.push, filter = following.filter] { push(filter); });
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
