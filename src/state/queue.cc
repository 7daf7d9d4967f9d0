#include "state/queue.h"

#include "base/bytes.h"

namespace viewtide::state {

Queue::Queue(Store& store, std::string prefix) : store_(store), prefix_(std::move(prefix)) {
  const auto stored = store.get({prefix_});
  enter(stored ? ByteReader(*stored).number<uint64_t>() : 0);
}

Scan Queue::scan(std::string_view after) const {
  return store_.scan({round_prefix_}, after.empty() ? std::string() : std::string(after) + '\0');
}

int64_t Queue::count() const {
  int64_t total = 0;
  for (Scan entry = scan(); entry.valid(); entry.next()) ++total;
  return total;
}

void Queue::clear() {
  Scan entry = scan();
  if (!entry.valid()) return store_.commit();
  for (size_t erased = 0; entry.valid() && erased < kMostErasedSingly; entry.next(), ++erased) {
    erase(entry.key());
  }
  const std::string finished = round_prefix_;
  if (entry.valid()) store_.commit();
  start_next_round();
  entry.valid() ? store_.commit_erasing(finished) : store_.commit();
}

void Queue::erase_through(std::string_view key) {
  store_.commit();
  store_.commit_erasing(round_prefix_, key);
}

void Queue::start_next_round() {
  enter(round_ + 1);
  std::string stored;
  append_little_endian(stored, round_);
  store_.batch().put({prefix_}, stored);
}

void Queue::enter(uint64_t round) {
  round_ = round;
  round_prefix_ = prefix_;
  append_big_endian(round_prefix_, round);
}

}  // namespace viewtide::state
