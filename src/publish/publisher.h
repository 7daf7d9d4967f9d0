#pragma once

#include "delta/outbox.h"
#include "publish/fence.h"
#include "publish/row_writes.h"

namespace viewtide::publish {

struct RowCounts {
  int64_t written = 0;
  int64_t deleted = 0;
};

// The fields of the record that go with a write of rows. The last write of a round also carries the
// checkpoint.
struct Publication {
  Contents contents;
  bool adopting = false;  // until the last write, no row may be deleted
  std::function<bson::Owned()> checkpoint;

  bson::Owned unfinished() const;
  bson::Owned finished() const;
};

// For a delete that shows only once an adoption is under way, as when the target refuses a new row.
[[noreturn]] void block_adoption(const config::View& view, int64_t deletes);

// Makes a target hold the view's rows, behind the fence. Everything in the outbox must be durable. It can be
// killed at any point, and repeated: a row that is already right is not written. A row that cannot be written
// goes to the quarantine, is taken out of the target, and stays in the outbox.
class Publisher {
 public:
  Publisher(mongo::Client& client, Fence& fence, const config::View& view, delta::Outbox& outbox,
            RowFormat format, Quarantine& quarantine, RowCounts& counts);

  // Empties the outbox into the target, in one transaction if it fits.
  void publish(const mongo::Collection& target, const Publication& publication);

  // Copies an outbox that holds every row into a new collection, and leaves the outbox as it is.
  void fill(const mongo::Namespace& staging);

 private:
  enum class Pass { deletes_only, all_but_deletes, all };
  void leave_out_refused(std::vector<delta::Row>& rows);
  void set_aside(const RowRefused& refusal);
  void drain(const mongo::Namespace& target, const Publication& publication);
  void run_pass(Pass pass, const mongo::Namespace& target, const Publication& publication);
  void commit(Pass pass, delta::Outbox::Page page, const mongo::Namespace& target,
              const Publication& publication);

  mongo::Client& client_;
  Fence& fence_;
  const config::View& view_;
  delta::Outbox& outbox_;
  RowFormat format_;
  Quarantine& quarantine_;
  RowCounts& counts_;
  size_t rows_per_transaction_;

  std::optional<UniqueKeys> unique_keys_;  // read only once a write has collided
};

}  // namespace viewtide::publish
