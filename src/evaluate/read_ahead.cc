#include "evaluate/read_ahead.h"

#include <utility>

namespace viewtide::evaluate {

ReadAhead::ReadAhead(const bson::Owned& from, SourceReader& first, SourceReader* second)
    : lanes_{{{&first}, {second}}} {
  constexpr int kPagesAhead = 4;
  std::promise<Start> start;
  start_ = start.get_future();
  start.set_value(from);
  for (int i = 0; i < kPagesAhead; ++i) queue_page();
}

std::optional<SourceReader::Page> ReadAhead::next() {
  if (ended_) return std::nullopt;
  Reading reading = readings_.front().get();
  readings_.pop_front();
  ended_ = reading.last;
  if (!ended_) queue_page();
  return std::move(reading.page);
}

void ReadAhead::queue_page() {
  Lane& lane = lanes_.at(lanes_[1].reader == nullptr ? 0 : queued_++ % 2);
  std::promise<Start> end;
  auto start = std::exchange(start_, end.get_future());
  readings_.push_back(std::async(std::launch::async, &ReadAhead::read, this, std::ref(lane), std::move(start),
                                 std::move(end)));
}

// A page says where it will end before it is evaluated, and the next one starts from there.
ReadAhead::Reading ReadAhead::read(Lane& lane, std::future<Start> start, std::promise<Start> end) try {
  const Start from = start.get();
  const std::lock_guard lock(lane.busy);
  if (!from || stopping_) return {};
  std::optional<bson::Owned> announced;
  SourceReader::Page page = lane.reader->read_page(*from, [&](const bson::Owned& next) {
    if (!announced) end.set_value(announced.emplace(next).present() ? Start(next) : Start());
  });
  const bool last =
      !page.next.present() || page.next != announced || page.evaluation.error || page.point_moved;
  if (last) stopping_ = true;
  // Only the first reader's point is the refresh's own.
  if (page.point_moved && lane.reader != lanes_[0].reader) return {};
  return {std::move(page), last};
} catch (const std::future_error&) {  // the page before this one never said where it ends
  return {};
}

}  // namespace viewtide::evaluate
