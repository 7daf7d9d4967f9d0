#pragma once

#include <functional>
#include <optional>
#include <string>

#include "control/fence.h"
#include "control/quarantine.h"
#include "detect/read_point.h"
#include "preflight/preflight.h"
#include "publish/feed_writer.h"

namespace viewtide::publish {

// How far a refresh has come: the end of its slice.
struct Checkpoint {
  Date as_of;
  bson::Owned position;  // a Tracker's; missing where there is none
};

// The fields of the record that go with a write of rows. The last write of a round also carries the
// checkpoint.
struct Publication {
  control::Contents contents;
  std::function<plan::Ownership()> owns;       // which grows as rows bring new fields
  std::optional<plan::Ownership> owns_at_end;  // if by then the view has cleared all others
  bson::Owned freezing;   // adopted rows are frozen from the first write on, also if the refresh is cut short
  bool adopting = false;  // until the last write, no row may be deleted
  std::function<bson::Owned()> checkpoint;
  FeedWriter* feed = nullptr;

  bson::Owned unfinished() const;
  bson::Owned finished() const;
};

// What a worker may do to a view during one refresh.
struct Permit {
  control::Fence* fence = nullptr;  // null for a standby, which brings only its local state up to date
  // Called between the steps that precede publishing. It may throw Stopped or HeldElsewhere.
  std::function<void()> check;
  // Set where a build has to leave room for other views. It then reads through one connection, and calls this
  // after each few rows that it writes.
  std::function<void()> make_room;
  bool takes_over_warm = false;  // local state that the target was not written from is as good as any
};

// A standby has come to something that only the view's holder may do.
struct NeedsLease : std::exception {};

// Keeps the view's record in step with one refresh, for every strategy and every kind of target. It says
// whether the last checkpoint can be built on, and gathers what is to be written along with the next.
class Checkpointer {
 public:
  // All arguments must outlive this object.
  Checkpointer(config::Connections& connections, const config::View& view,
               const preflight::Preflight& checked, const control::Request& request,
               const detect::ReadPoint& point, Permit permit, const control::Quarantine& quarantine);

  // As it was when the lease was taken; blank for a new view.
  const control::Record& record() const { return record_; }
  const Permit& permit() const { return permit_; }
  bool is_standby() const { return permit_.fence == nullptr; }
  // Throws NeedsLease for a standby.
  control::Fence& fence() const;

  const FeedWriter& feed() const { return *feed_; }
  const plan::Ownership& owns() const { return owns_; }
  // These go on record with the next write of rows.
  void note_owned(const plan::Paths& fields) { owns_.paths.insert(fields.begin(), fields.end()); }

  // Whether the view has never written this target.
  bool is_first() const { return !record_.owns(checked_.target_info.target); }
  bool is_adopting() const { return checked_.adopting; }
  // Whether a person has agreed to whatever a rescan deletes.
  bool is_confirmed() const { return request_.confirmed; }
  bool must_lose_nothing() const { return is_adopting() && !is_confirmed(); }
  // Whether an older release kept the view as `full`. Rows may now get other _ids of our making, which is no
  // loss.
  bool is_upgraded() const;

  // Why the target's rows cannot be taken to come from today's definition and inputs, if they cannot.
  std::optional<control::RescanReason> reason_to_rescan() const;
  // Makes a reason that was found later count as one of those, if it is that an input was replaced.
  void take_note_of(const control::RescanReason& reason);

  // Of the inputs, as of the read point.
  detect::Provenance provenance() const { return checked_.of_inputs.read_at(point_.time()); }
  // Why local state that was read at `earlier` cannot be built on, if an input has been restored since.
  std::optional<control::RescanReason> find_restore_since(const detect::Provenance& earlier) const;
  // Throws ConcurrentChange if an input has been replaced during this refresh.
  void check_inputs() const;
  // See control::rows_written_since; on the source's cluster, since the last checkpoint.
  std::optional<int64_t> rows_written_by_views() const;

  bool sweep_is_due() const;
  // For a sweep, and for a scan, which is as good as one.
  void note_sweep();
  // Has a field of the record set along with the checkpoint.
  void note(std::string_view field, const bson::Owned& value);

  // These write the record at once.
  void announce_build(const std::optional<control::RescanReason>& rescan) const;
  // Returns the new number of repairs.
  int64_t announce_repair();
  // From here until `commit`, a crash means a rescan.
  void mark_unfinished() const;
  void commit(const Checkpoint& checkpoint) const;

  // For a target that writes the record in the same transaction as its rows.
  Publication publication(const std::string& version, const Checkpoint& checkpoint) const;

 private:
  bson::Owned checkpoint_fields(const Checkpoint& checkpoint) const;

  config::Connections& connections_;
  const config::View& view_;
  const preflight::Preflight& checked_;
  const preflight::SourceInfo& source_ = checked_.source;
  const control::Request& request_;
  const detect::ReadPoint& point_;
  Permit permit_;
  const control::Quarantine& quarantine_;
  control::Record record_ = checked_.target_info.record.value_or(control::Record{});
  std::optional<control::RescanReason> restored_ = checked_.restored;
  plan::Ownership owns_ = checked_.owns;
  bson::Owned notes_;
  std::unique_ptr<FeedWriter> feed_ = std::make_unique<FeedWriter>(view_, checked_, point_);
};

}  // namespace viewtide::publish
