#include "dataflow/operators/overflow.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "state/layout.h"

namespace viewtide::dataflow {
namespace {

// About as many changes as are filed, and taken back, together. Each may bring a group into memory.
constexpr size_t kBytesAtOnce = size_t{128} << 10U;

}  // namespace

Overflow::Overflow(state::Store& store, size_t op)
    : queue_(store, state::prefix(state::Table::overflow, op)) {
  state::Scan entry = queue_.scan();
  if (!entry.valid()) return;
  for (ByteReader in(entry.value()); !in.done();) bounds_.emplace_back(in.sized());
  ranges_.resize(bounds_.size() + 1);
  for (entry.next(); entry.valid(); entry.next()) {
    flushes_ = std::max(flushes_, __builtin_bswap32(load<uint32_t>(entry.key().data() + sizeof(uint32_t))));
  }
}

void Overflow::open(std::vector<std::string> bounds) {
  constexpr size_t kLongestBound = 128;
  std::ranges::sort(bounds);
  std::string stored;
  for (const std::string& bound : bounds) append_sized(stored, bounds_.emplace_back(bound, 0, kLongestBound));
  queue_.push("", stored);
  ranges_.resize(bounds_.size() + 1);
}

void Overflow::put_off(std::string_view group_key, const Change& change) {
  const auto number =
      static_cast<uint32_t>(std::ranges::upper_bound(bounds_, group_key, std::less<>()) - bounds_.begin());
  std::string& range = ranges_[number];
  const size_t before = range.size();
  append_little_endian(range, change.sign);
  append_little_endian(range, change.member.ordinal);
  for (const std::string_view part :
       {change.member.origin, change.member.order, change.member.branch, change.contribution}) {
    append_sized(range, part);
  }
  unflushed_bytes_ += range.size() - before;
  // Keys that grow as the scan goes on, such as times, all fall into the last range.
  if (range.size() >= kBytesAtOnce) {
    ++flushes_;
    file(number);
  }
}

void Overflow::flush() {
  if (unflushed_bytes_ == 0) return;
  ++flushes_;
  for (uint32_t range = 0; range < ranges_.size(); ++range) {
    if (!ranges_[range].empty()) file(range);
  }
}

void Overflow::file(uint32_t range) {
  std::string key;
  append_big_endian(key, range);
  append_big_endian(key, flushes_);
  unflushed_bytes_ -= ranges_[range].size();
  queue_.push(key, std::exchange(ranges_[range], {}));
}

void Overflow::take_back(const std::function<void(std::span<const Change>)>& apply,
                         const std::function<bool()>& enough) {
  state::Scan entry = queue_.scan();
  for (entry.next(); entry.valid();) {
    std::string bytes;
    for (; entry.valid() && bytes.size() < kBytesAtOnce; entry.next()) {
      bytes += entry.value();
      queue_.erase(entry.key());
    }
    std::vector<Change> changes;
    for (ByteReader in(bytes); !in.done();) {
      const auto sign = in.number<Sign>();
      const auto ordinal = in.number<uint32_t>();
      changes.push_back({sign, {in.sized(), ordinal, in.sized(), in.sized()}, in.sized()});
    }
    apply(changes);
    if (enough()) return;
  }
  queue_.erase("");
  queue_.start_next_round();
  bounds_.clear();
  ranges_.clear();
}

}  // namespace viewtide::dataflow
