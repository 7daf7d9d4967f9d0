#include "dataflow/clock.h"

#include <algorithm>
#include <cmath>

#include "base/bytes.h"
#include "state/layout.h"

namespace viewtide::dataflow {
namespace {

std::string prober_of(size_t step, std::string_view origin) {
  std::string bytes(1, '\0');  // so that a range can end between two boundaries
  append_little_endian(bytes, static_cast<uint16_t>(step));
  return bytes += origin;
}

}  // namespace

Clock::Clock(const plan::Clock& plan, bson::Collation collation, state::Store& store, size_t number)
    : plan_(plan),
      collation_(std::move(collation)),
      store_(store),
      boundaries_(state::prefix(state::Table::boundaries, number)),
      value_(state::prefix(state::Table::clock, number)) {}

std::set<std::string> Clock::keys_probed_by(bson::Value probe) const {
  std::set<std::string> keys;
  for (const bson::Field& boundary : probe) {
    if (!boundary.value.is_nullish()) keys.insert(collation_.ordered_key(boundary.value));
  }
  return keys;
}

void Clock::add_prober(std::string_view key, size_t step, std::string_view origin, bson::Value origin_id) {
  std::string stored;
  append_little_endian(stored, static_cast<uint32_t>(key.size()));
  store_.batch().put({boundaries_, key, prober_of(step, origin)}, stored += bson::pack(origin_id));
}

void Clock::remove_prober(std::string_view key, size_t step, std::string_view origin) {
  store_.batch().erase({boundaries_, key, prober_of(step, origin)});
}

bson::Owned Clock::current() const { return bson::unpack(store_.get({value_}).value_or("")); }

bool Clock::can_move_to(bson::Value value) const {
  const bson::Owned from = current();
  return !from.present() || from.is_nullish() == value.is_nullish();
}

Clock::Range Clock::boundaries_before(bson::Value value) const {
  // Far above the rounding of doubles, and still only two milliseconds of a date.
  constexpr double kRelativeSlack = 1e-12;
  bson::Owned from = current();
  bson::Owned to = value;
  if (!from.present() || from == to) return {store_.scan({boundaries_}, "\xff"), ""};
  if (collation_.ordered_key(to) < collation_.ordered_key(from)) std::swap(from, to);
  if (plan_.slack) {
    const double slack =
        *plan_.slack + kRelativeSlack * std::max({1e3, std::abs(from.as_double()), std::abs(to.as_double())});
    from = from.as_double() - slack;
    to = to.as_double() + slack;
  }
  return {store_.scan({boundaries_}, collation_.ordered_key(from)), collation_.ordered_key(to) + '\1'};
}

void Clock::move_to(bson::Value value, const Dirty& dirty) {
  for (Range range = boundaries_before(value); range.first_is_within(); range.scan.next()) {
    const std::string_view stored = range.scan.value();
    const std::string_view prober = range.scan.key().substr(load<uint32_t>(stored.data()) + 1);
    dirty(load<uint16_t>(prober.data()), prober.substr(sizeof(uint16_t)), stored.substr(sizeof(uint32_t)));
  }
  store_.batch().put({value_}, bson::pack(value));
}

}  // namespace viewtide::dataflow
