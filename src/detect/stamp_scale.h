#pragma once

#include <optional>
#include <string_view>

#include "bson/value.h"
#include "config/config.h"

namespace viewtide::detect {

// What a watermark's values are: their BSON type and, where they are times, how they spell one.
class StampScale {
 public:
  // From a typical stamp. Nothing if a value of its type cannot be a watermark. A number counts as a time if
  // it is a likely count of seconds, or thousandths, millionths or billionths of one, since 1970, unless
  // `lookback` is a number.
  static std::optional<StampScale> of(bson::Value stamp, const std::optional<config::Lookback>& lookback,
                                      Date now);

  std::string_view name() const;
  // A range of stamps starts here. Anything that does not sort at or above it is not a stamp.
  bson::Owned least() const;
  // The greatest stamp that is not in the future. A sequence has no future.
  bson::Owned latest(Date now) const;
  // `stamp` less the lookback. Throws UsageError if the lookback does not suit this scale.
  bson::Owned looking_back(bson::Value stamp, const std::optional<config::Lookback>& lookback) const;

 private:
  enum class Kind { date, timestamp, object_id, text, epoch, sequence };
  explicit StampScale(Kind kind) : kind_(kind) {}

  bson::Owned at(Date time) const;
  Date time_of(bson::Value stamp) const;

  Kind kind_;
  int64_t per_second_ = 1;  // of an epoch number
  char separator_ = 'T';    // between a text's date and time; none if it has no time
};

}  // namespace viewtide::detect
