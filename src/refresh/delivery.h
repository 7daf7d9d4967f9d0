#pragma once

#include <optional>
#include <string>

#include "delta/outbox.h"
#include "detect/read_point.h"
#include "publish/publisher.h"
#include "refresh/target_guard.h"

namespace viewtide::refresh {

// How far a refresh has come: the end of its slice.
struct Checkpoint {
  Date as_of;
  bson::Owned position;  // a Tracker's; missing where there is none
};

// The target's side of one refresh, the same for every strategy: what is known of its rows, the guards
// against destroying them, and publishing.
class Delivery {
 public:
  // All arguments must outlive this object.
  Delivery(Connections& connections, const config::View& view, const Admission& admission,
           const Request& request, const detect::ReadPoint& point, publish::Fence& fence,
           publish::Quarantine& quarantine, publish::RowCounts& counts);

  // As it was when the lease was taken; blank for a new view.
  const publish::Record& record() const { return record_; }
  bool is_first() const { return !record_.owns(destination_.target); }
  bool target_exists() const { return destination_.target.exists(); }
  // Why the target's rows cannot be taken to come from today's definition and inputs, if they cannot.
  std::optional<Doubt> doubt() const;
  // Makes a reason that a strategy has found count as one of those, if it is that an input was replaced.
  void take_note_of(const Doubt& doubt);
  // Of the inputs, as of the read point.
  detect::Provenance provenance() const { return admission_.of_inputs.read_at(point_.time()); }
  bool is_adopting() const { return admission_.adopting; }

  mongo::Client& client() const { return connections_.target(); }
  const publish::Fence& fence() const { return fence_; }
  void check_lease() const { fence_.lease().check(); }
  void announce_build();

  // Has a field of the record set along with the checkpoint.
  void note(std::string_view field, const bson::Owned& value);

  bool sweep_is_due(Date now) const;
  // For a sweep, and for a scan, which is as good as one.
  void note_sweep(Date began);

  // Whether the target's rows are someone else's, and no person has agreed to losing any.
  bool must_lose_nothing() const { return admission_.adopting && !request_.confirmed; }
  // Throws Blocked if the damage needs a person's consent.
  void guard(Damage damage) const;

  // For an outbox that holds every row of the view: adds the keys that only the target has, and guards.
  void compare(delta::Outbox& outbox);
  // Empties the outbox into the target, and moves the checkpoint. A target that does not exist is created
  // from the outbox, which is then left as it is.
  void publish(delta::Outbox& outbox, const std::string& version, const Checkpoint& checkpoint);

  publish::RowFormat row_format(Date now) const;

  // For a strategy that writes rows itself. Between `unsettle` and `settle`, a crash means a rescan.
  void create_target(const Checkpoint& checkpoint, const std::function<void(const mongo::Namespace&)>& fill);
  void align_indexes();
  // False if a unique index has to wait until the rows that break it are gone.
  bool try_to_align_indexes();
  void unsettle();
  void write_rows(const std::function<void(const publish::Send&)>& writes);
  // Moves the checkpoint.
  void settle(const Checkpoint& checkpoint);

 private:
  publish::Publication publication(const std::string& version, const Checkpoint& checkpoint) const;
  bson::Owned checkpoint_fields(const Checkpoint& checkpoint) const;
  bool is_upgraded() const;
  void count_twins(const delta::Outbox& outbox, Damage& damage) const;

  Connections& connections_;
  const config::View& view_;
  const Admission& admission_;
  const Source& source_;
  const Destination& destination_;
  const Request& request_;
  const detect::ReadPoint& point_;
  publish::Fence& fence_;
  publish::Quarantine& quarantine_;
  publish::RowCounts& counts_;
  publish::Record record_;
  std::optional<Doubt> restored_;
  bson::Owned notes_;
  bool indexes_aligned_ = false;
};

}  // namespace viewtide::refresh
