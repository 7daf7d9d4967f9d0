#include "base/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"

namespace viewtide {
namespace {

constexpr Duration kFirstBar{500};
constexpr Duration kBarInterval{100};
constexpr Duration kLineInterval{10'000};
constexpr int64_t kBarWidth = 20;
constexpr std::string_view kEraseLine = "\r\x1b[K";

}  // namespace

Progress::Progress(std::string label, std::string unit, int64_t total, int64_t done)
    : label_(std::move(label)),
      unit_(std::move(unit)),
      total_(total),
      inherited_(done),
      done_(done),
      on_terminal_(log::is_interactive()),
      next_show_(on_terminal_ ? kFirstBar : kLineInterval) {}

Progress::~Progress() {
  if (drawn_) std::fputs(kEraseLine.data(), stderr);
}

void Progress::advance(int64_t count) {
  done_ += count;
  const Duration elapsed = watch_.elapsed();
  if (elapsed < next_show_) return;
  next_show_ = elapsed + (on_terminal_ ? kBarInterval : kLineInterval);
  drawn_ = on_terminal_;
  if (on_terminal_) {
    fmt::print(stderr, "{}{}", kEraseLine, describe(elapsed));
  } else {
    log::info(describe(elapsed));
  }
}

std::string Progress::describe(Duration elapsed) const {
  const int64_t rate = (done_ - inherited_) * 1000 / std::max<int64_t>(elapsed.count(), 1);
  if (total_ == 0 || done_ > total_ || rate == 0) {
    return fmt::format("{}  {} {}  {}/s", label_, done_, unit_, rate);
  }
  const int64_t filled = done_ * kBarWidth / total_;
  return fmt::format("{} [{}{}] {}%  {} {}/s  {} left", label_, std::string(filled, '#'),
                     std::string(kBarWidth - filled, '.'), done_ * 100 / total_, rate, unit_,
                     format_duration(std::chrono::seconds((total_ - done_ + rate - 1) / rate)));
}

}  // namespace viewtide
