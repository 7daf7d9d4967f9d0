#pragma once

#include <optional>
#include <string>

#include "delta/output.h"
#include "publish/publisher.h"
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

  // All arguments must outlive this object.
  Delivery(Connections& connections, const config::View& view, const Source& source,
           const Destination& destination, publish::Fence& fence, Consent consent,
           publish::RowCounts& counts);

  // As it was when the lease was taken; blank for a new view.
  const publish::Record& record() const { return record_; }
  bool is_first() const { return !record_.owns(destination_.target); }
  bool target_exists() const { return destination_.target.exists(); }
  // Why the target's rows cannot be taken to come from today's definition and inputs, if they cannot.
  std::optional<std::string> doubt() const;

  void check_lease() const { fence_.lease().check(); }
  int64_t sequence() const { return fence_.sequence(); }
  void announce_build();

  // For an outbox that holds every row of the view: adds the keys that only the target has.
  // Throws Blocked if deleting those needs a person's consent.
  void compare(delta::Output& output);
  // Empties the outbox into the target, and moves the checkpoint. A target that does not exist is created
  // from the outbox, which is then left as it is.
  void publish(delta::Output& output, const std::string& version, const Checkpoint& checkpoint);
  // Moves the checkpoint alone.
  void publish_nothing(const Checkpoint& checkpoint);

 private:
  bson::Owned checkpoint_fields(const Checkpoint& checkpoint) const;
  bool try_to_align_indexes();

  Connections& connections_;
  const config::View& view_;
  const Source& source_;
  const Destination& destination_;
  publish::Fence& fence_;
  Consent consent_;
  publish::RowCounts& counts_;
  publish::Record record_;
};

}  // namespace viewtide::refresh
