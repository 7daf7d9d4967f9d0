#pragma once

#include <optional>
#include <set>
#include <string>

#include "delta/outbox.h"
#include "publish/publisher.h"
#include "refresh/cause.h"
#include "refresh/inspection.h"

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
  struct Consent {
    bool adopting = false;
    bool confirmed = false;
  };

  using FieldNames = std::set<std::string, std::less<>>;

  // What a rescan would do to the target.
  struct Damage {
    int64_t rows = 0;
    int64_t extra = 0;  // rows that it would delete
    FieldNames
        foreign_fields;  // that the target's rows have and the view's have not; only if checks_fields()
  };

  // All arguments must outlive this object.
  Delivery(Connections& connections, const config::View& view, const Source& source,
           const Destination& destination, publish::Fence& fence, Consent consent,
           publish::Quarantine& quarantine, publish::RowCounts& counts);

  // As it was when the lease was taken; blank for a new view.
  const publish::Record& record() const { return record_; }
  bool is_first() const { return !record_.owns(destination_.target); }
  bool target_exists() const { return destination_.target.exists(); }
  // Why the target's rows cannot be taken to come from today's definition and inputs, if they cannot.
  std::optional<Doubt> doubt() const;

  mongo::Client& client() const { return connections_.target(); }
  const publish::Fence& fence() const { return fence_; }
  void check_lease() const { fence_.lease().check(); }
  void announce_build();

  // Has a field of the record set along with the checkpoint.
  void note(std::string_view field, const bson::Owned& value);
  void insist_on_sweep() { record_.swept_at.reset(); }
  bool sweep_is_due(Date now) const;
  // For a sweep, and for a scan, which is as good as one.
  void note_sweep(Date began);

  bool checks_fields() const { return consent_.adopting && !consent_.confirmed; }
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
  void unsettle();
  void write_rows(const std::function<void(const publish::Send&)>& writes);
  // Moves the checkpoint.
  void settle(const Checkpoint& checkpoint);

 private:
  publish::Publication publication(const std::string& version, const Checkpoint& checkpoint) const;
  bson::Owned checkpoint_fields(const Checkpoint& checkpoint) const;
  bool is_upgraded() const;
  bool try_to_align_indexes();

  Connections& connections_;
  const config::View& view_;
  const Source& source_;
  const Destination& destination_;
  publish::Fence& fence_;
  Consent consent_;
  publish::Quarantine& quarantine_;
  publish::RowCounts& counts_;
  publish::Record record_;
  bson::Owned notes_;
  bool indexes_aligned_ = false;
};

}  // namespace viewtide::refresh
