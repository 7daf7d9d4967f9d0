#include "detect/stamps.h"

#include <fmt/core.h>

#include <algorithm>

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/print.h"

namespace viewtide::detect {

using bson::array;
using bson::doc;
using bson::Owned;

Owned OddStamps::to_bson() const {
  return doc({{"missing", missing}, {"other_type", other_type}, {"future", future}});
}

Stamps::Stamps(ReadPoint& point, mongo::Namespace collection, std::string field,
               std::optional<config::Lookback> lookback, bson::Value last_mark)
    : point_(point),
      collection_(std::move(collection)),
      field_(std::move(field)),
      lookback_(lookback),
      scale_(StampScale::of(last_mark, lookback, point.as_of())),
      mark_(scale_ ? last_mark : bson::Value()) {}

// The median of a sample has the type of its majority, and is no outlier.
void Stamps::sample_scale() {
  constexpr int kSampleSize = 101;
  const Owned only_stamped = doc("$match", doc(field_, doc("$ne", nullptr)));
  const Owned stamp_alone = doc("$replaceWith", doc("stamp", "$" + field_));
  std::vector<Owned> sample;
  for (const Owned& pipeline : {array({doc("$sample", doc("size", kSampleSize)), only_stamped, stamp_alone}),
                                array({only_stamped, doc("$limit", kSampleSize), stamp_alone})}) {
    if (sample.empty()) sample = point_.aggregate(collection_, pipeline).all();
  }
  if (sample.empty()) return;
  const Owned example = sample.front()["stamp"];
  std::erase_if(
      sample, [&](const Owned& entry) { return !StampScale::of(entry["stamp"], lookback_, point_.as_of()); });
  if (sample.empty()) {
    throw Error(
        fmt::format("`{}` of {} holds values like {}, which do not sort by time. A watermark must be a date, "
                    "a Timestamp, an ObjectId, a number, or text like '2024-01-31T09:30:00Z'",
                    field_, collection_.full_name(), bson::to_brief_text(example)));
  }
  std::ranges::sort(sample, {}, bson::ordered_key);
  scale_ = StampScale::of(sample[(sample.size() - 1) / 2]["stamp"], lookback_, point_.as_of());
}

Owned Stamps::mark() {
  constexpr int kCandidates = 20;
  if (!scale_) sample_scale();
  if (!scale_) return {};
  latest_ = scale_->latest(point_.as_of());
  const Owned range = doc({{"$gte", mark_.present() ? mark_ : scale_->least()}, {"$lte", latest_}});
  // An array, or text that is no date, can lie in the range without being a stamp.
  const Owned pipeline = array({doc("$match", doc(field_, range)), doc("$sort", doc(field_, -1)),
                                doc("$limit", kCandidates), doc("$replaceWith", doc("stamp", "$" + field_))});
  for (const Owned& candidate : point_.aggregate(collection_, pipeline).all()) {
    if (!StampScale::of(candidate["stamp"], lookback_, point_.as_of())) continue;
    mark_ = candidate["stamp"];
    break;
  }
  if (mark_.present()) {
    scale_->looking_back(mark_, lookback_);  // a lookback that does not suit is refused at once
  }
  return mark_;
}

Owned Stamps::window(bson::Value after, bson::Value through) const {
  if (!scale_ || !through.present()) return doc("_id", doc("$in", array()));
  const bool continues = after.present() && bson::same_bracket(after, through);
  return doc(field_, doc({{"$gte", continues ? scale_->looking_back(after, lookback_) : scale_->least()},
                          {"$lte", through}}));
}

Owned Stamps::odd() const {
  if (!scale_) return doc();
  Owned future = doc(field_, doc("$gt", latest_));
  // Unlike a negated $type, this can use the index.
  const Owned without_now = doc(field_, doc("$not", doc("$gte", scale_->least())));
  return type_trusted_ ? future : doc("$or", array({without_now, future}));
}

OddStamps Stamps::count_odd() {
  const Owned stamp = "$" + field_;
  const auto count_if = [](const Owned& condition) {
    return doc("$sum", doc("$cond", array({condition, 1, 0})));
  };
  const Owned counts =
      doc({{"_id", nullptr},
           {"all", doc("$sum", 1)},
           {"missing", count_if(doc("$or", array({doc("$lte", array({stamp, nullptr})),
                                                  doc("$eq", array({stamp, bson::Timestamp{}}))})))}});
  const auto count = [&](const Owned& filter) {
    return Owned(
        point_.aggregate(collection_, array({doc("$match", filter), doc("$group", counts)})).batch().first());
  };
  const Owned odd_ones = count(odd());
  OddStamps found{.missing = odd_ones["missing"].as_int64()};
  const int64_t stamped = odd_ones["all"].as_int64() - found.missing;
  if (stamped > 0 && scale_) found.future = count(doc(field_, doc("$gt", latest_)))["all"].as_int64();
  found.other_type = std::max<int64_t>(0, stamped - found.future);
  return found;
}

}  // namespace viewtide::detect
