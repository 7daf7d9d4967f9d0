#include "detect/stamp_scale.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/bytes.h"
#include "base/error.h"

namespace viewtide::detect {
namespace {

using bson::Owned;
using bson::Type;
using namespace std::chrono_literals;

constexpr Duration kUsualLookback = 2min;
constexpr size_t kDateLength = 10;
constexpr size_t kLengthToSeconds = 19;
constexpr int64_t kYear2000 = 946'684'800;

int64_t seconds_of(Date time) {
  return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
}

uint32_t unsigned_seconds_of(Date time) {
  return static_cast<uint32_t>(std::clamp<int64_t>(seconds_of(time), 0, UINT32_MAX));
}

Owned object_id(Date time, char filler) {
  std::string bytes;
  append_big_endian(bytes, unsigned_seconds_of(time));
  return {Type::object_id, bytes.append(8, filler)};
}

// Text sorts by the time that it shows, so any zone after it is left out.
std::optional<Date> time_shown(std::string_view text) {
  if (text.size() < kDateLength || text[4] != '-') return std::nullopt;
  for (const size_t length : {kLengthToSeconds, kLengthToSeconds - 3, kDateLength}) {
    if (const auto time = parse_date(text.substr(0, length))) return time;
  }
  return std::nullopt;
}

}  // namespace

std::optional<StampScale> StampScale::of(bson::Value stamp, const std::optional<config::Lookback>& lookback,
                                         Date now) {
  if (stamp.is(Type::date)) return StampScale(Kind::date);
  if (stamp.is(Type::timestamp)) return StampScale(Kind::timestamp);
  if (stamp.is(Type::object_id)) return StampScale(Kind::object_id);
  if (const std::string_view text = stamp.as_string(); time_shown(text)) {
    StampScale scale(Kind::text);
    scale.separator_ = text.size() > kDateLength ? text[kDateLength] : '\0';
    return scale;
  }
  if (!stamp.is_number() || !std::isfinite(stamp.as_double())) return std::nullopt;
  if (lookback && std::holds_alternative<double>(*lookback)) return StampScale(Kind::sequence);
  StampScale scale(Kind::epoch);
  for (; scale.per_second_ <= 1'000'000'000; scale.per_second_ *= 1000) {
    const double seconds = stamp.as_double() / static_cast<double>(scale.per_second_);
    if (seconds >= kYear2000 && seconds <= static_cast<double>(2 * seconds_of(now))) return scale;
  }
  return StampScale(Kind::sequence);
}

std::string_view StampScale::name() const {
  switch (kind_) {
    case Kind::date: return "dates";
    case Kind::timestamp: return "Timestamps";
    case Kind::object_id: return "ObjectIds";
    case Kind::text: return "ISO dates as text";
    default: return "numbers";
  }
}

Owned StampScale::least() const {
  switch (kind_) {
    case Kind::text: return "1900";
    // An application that writes Timestamp(0, 0) wants the server to fill it in, which an update does not do.
    case Kind::timestamp: return bson::Timestamp{0, 1};
    case Kind::sequence: return std::numeric_limits<double>::lowest();
    // A count in a coarser unit would otherwise pass for an old stamp, and never be read.
    case Kind::epoch: return at(Date(std::chrono::seconds(kYear2000 / 10)));
    default: return at(Date());
  }
}

Owned StampScale::latest(Date now) const {
  switch (kind_) {
    case Kind::timestamp: return bson::Timestamp{unsigned_seconds_of(now), UINT32_MAX};
    case Kind::object_id: return object_id(now, '\xFF');
    case Kind::text: return std::string(at(now).as_string()) + "~";
    case Kind::epoch: return (seconds_of(now) + 1) * per_second_;
    case Kind::sequence: return std::numeric_limits<double>::max();
    default: return now;
  }
}

Owned StampScale::looking_back(bson::Value stamp, const std::optional<config::Lookback>& lookback) const {
  const Duration* duration = lookback ? std::get_if<Duration>(&*lookback) : &kUsualLookback;
  if (kind_ != Kind::sequence) {
    if (duration == nullptr) {
      throw UsageError(
          fmt::format(R"(the watermark holds {}, so `lookback` must be a duration, like "2m")", name()));
    }
    return *duration == Duration::zero() ? Owned(stamp) : at(time_of(stamp) - *duration);
  }
  if (lookback && duration != nullptr && *duration > Duration::zero()) {
    throw UsageError(
        "the watermark holds numbers that are not times since 1970, so `lookback` must be a plain number");
  }
  const double distance = duration == nullptr ? std::get<double>(*lookback) : 0;
  if (distance == 0) return stamp;
  // One step further down, since a long may not fit a double.
  return std::nextafter(stamp.as_double() - distance, -std::numeric_limits<double>::infinity());
}

// The least stamp that the moment can have.
Owned StampScale::at(Date time) const {
  switch (kind_) {
    case Kind::timestamp: return bson::Timestamp{unsigned_seconds_of(time), 0};
    case Kind::object_id: return object_id(time, '\0');
    case Kind::epoch: return std::max<int64_t>(0, seconds_of(time)) * per_second_;
    case Kind::text: {
      std::string text = format_date(time).substr(0, kLengthToSeconds);
      text[kDateLength] = separator_;
      return separator_ == '\0' ? text.substr(0, kDateLength) : text;
    }
    default: return time;
  }
}

Date StampScale::time_of(bson::Value stamp) const {
  switch (kind_) {
    case Kind::timestamp: return Date(std::chrono::seconds(stamp.as_timestamp().seconds));
    case Kind::object_id: return bson::time_of_object_id(stamp);
    case Kind::epoch: return Date(std::chrono::seconds(stamp.as_int64() / per_second_));
    case Kind::text: return time_shown(stamp.as_string()).value_or(Date());
    default: return stamp.as_date();
  }
}

}  // namespace viewtide::detect
