#pragma once

#include <span>

#include "control/feed.h"
#include "detect/read_point.h"
#include "preflight/preflight.h"
#include "publish/row_merger.h"

namespace viewtide::publish {

// What some statements make of one document. A side is missing where there is no document.
struct RowEffect {
  bson::Value before;
  bson::Value after;
};

// A view's feed during one refresh. A feed goes on only while every change gets its entry. Where that cannot
// be, as when the target is new, it ends with the first write of rows, and begins again with the checkpoint.
// A reader then meets a gap, and so is never misled.
class FeedWriter {
 public:
  // The point must outlive this object.
  FeedWriter(const config::View& view, const preflight::Preflight& checked, const detect::ReadPoint& point);

  bool takes_entries() const { return state_.has_value(); }
  // Whether this refresh ends a feed that is still wanted.
  bool begins_again() const { return is_wanted_ && on_record_ && !on_record_->has_ended && !state_; }

  // For the record's `feed`: until the last write of rows, and with it. Missing where it stays as it is.
  bson::Owned unfinished() const;
  bson::Owned finished() const;

  // The entries of one transaction, and what the record is to have with them.
  struct Batch {
    std::vector<control::FeedEntry> entries;
    control::FeedState state;
  };
  Batch describe(std::span<const RowEffect> effects, const RowMerger& merger) const;
  void note_commit(const Batch& batch) { state_ = batch.state; }

 private:
  Date now() const { return checked_at_ + since_checked_.elapsed(); }
  control::FeedState new_state() const;

  std::vector<std::string> key_;
  bool is_wanted_;
  std::optional<control::FeedState> on_record_;
  const detect::ReadPoint& point_;
  Date upstream_as_of_;
  Date checked_at_;  // by the target's clock, which also expires the entries
  Stopwatch since_checked_;

  std::optional<control::FeedState> state_;  // unset while changes get no entries
};

}  // namespace viewtide::publish
