#include "refresh/read_ahead.h"

#include <utility>

namespace viewtide::refresh {

ReadAhead::ReadAhead(SourceReader& reader, const bson::Owned& from) : reader_(reader) {
  constexpr int kPagesAhead = 3;
  std::promise<Start> first;
  start_ = first.get_future();
  first.set_value(from);
  for (int i = 0; i < kPagesAhead; ++i) queue_page();
}

SourceReader::Page ReadAhead::next() {
  SourceReader::Page page = pages_.front().get();
  pages_.pop_front();
  if (!is_last(page)) queue_page();
  return page;
}

// Each page waits for the one before it to say where it starts, so only one is being read at a time.
void ReadAhead::queue_page() {
  std::promise<Start> end;
  auto read = [this](std::future<Start> start, std::promise<Start> end) {
    const Start from = start.get();
    SourceReader::Page page = from && !stopping_ ? reader_.read_page(*from) : SourceReader::Page();
    end.set_value(is_last(page) ? Start() : Start(page.next));
    return page;
  };
  auto start = std::exchange(start_, end.get_future());
  pages_.push_back(std::async(std::launch::async, read, std::move(start), std::move(end)));
}

}  // namespace viewtide::refresh
