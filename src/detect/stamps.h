#pragma once

#include <optional>
#include <string>

#include "detect/read_point.h"
#include "detect/stamp_scale.h"

namespace viewtide::detect {

// Documents whose stamps cannot be trusted to move. They are read again by every refresh, and reported.
struct OddStamps {
  int64_t missing = 0;
  int64_t other_type = 0;
  int64_t future = 0;

  bson::Owned to_bson() const;
  int64_t total() const { return missing + other_type + future; }
};

// The watermark field of one collection: the source, or its tombstones.
class Stamps {
 public:
  // `last_mark` decides what kind of value a stamp is. If it is missing, most of a sample of the documents
  // do.
  Stamps(ReadPoint& point, mongo::Namespace collection, std::string field,
         std::optional<config::Lookback> lookback, bson::Value last_mark);

  // For the time field of a time-series collection, where looking for other values would read every bucket.
  void trust_type() { type_trusted_ = true; }

  const mongo::Namespace& collection() const { return collection_; }
  const std::string& field() const { return field_; }

  // The greatest stamp at the read point that is not in the future, and never less than the last mark.
  // Missing while no document has a stamp.
  bson::Owned mark();

  // Filters. The first has every stamp from `after` less the lookback through `through`, both ends included,
  // so that ties are never cut. The second has the documents with odd stamps.
  bson::Owned window(bson::Value after, bson::Value through) const;
  bson::Owned odd() const;
  OddStamps count_odd();

 private:
  void sample_scale();

  ReadPoint& point_;
  mongo::Namespace collection_;
  std::string field_;
  std::optional<config::Lookback> lookback_;
  std::optional<StampScale> scale_;
  bool type_trusted_ = false;
  bson::Owned mark_;
  bson::Owned latest_;  // stamps above this were in the future when the mark was taken
};

}  // namespace viewtide::detect
