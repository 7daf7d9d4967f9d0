#pragma once

#include "control/fence.h"
#include "control/outcome.h"
#include "dataflow/outbox.h"
#include "publish/checkpointer.h"
#include "publish/row_writer.h"

namespace viewtide::publish {

// Makes a target hold the view's rows, behind the fence. Everything in the outbox must be durable. It can be
// killed at any point, and repeated: a row that is already right is not written. A row that cannot be written
// goes to the quarantine, is taken out of the target, and stays in the outbox.
class OutboxWriter {
 public:
  OutboxWriter(mongo::Client& client, control::Fence& fence, const config::View& view,
               dataflow::Outbox& outbox, const RowFormat& format, control::Quarantine& quarantine,
               control::RowCounts& counts);

  // Empties the outbox into the target, in one transaction if it fits.
  void publish(const mongo::Collection& target, const Publication& publication);

  // Copies an outbox that holds every row into a new collection, and leaves the outbox as it is.
  // `make_room` is the Permit's.
  void fill(const mongo::Namespace& staging, const std::function<void()>& make_room);

 private:
  enum class Pass { deletes_only, all_but_deletes, all };
  RowComparison::OnDocument document_noter() const;
  void leave_out_refused(std::vector<dataflow::Row>& rows);
  void set_aside(const RowRefused& refusal);
  void drain(const Publication& publication);
  void run_pass(Pass pass, const Publication& publication);
  void commit(Pass pass, dataflow::Outbox::Page page, const Publication& publication);

  mongo::Client& client_;
  control::Fence& fence_;
  const config::View& view_;
  dataflow::Outbox& outbox_;
  const RowFormat& format_;
  RowWriter writer_{fence_, view_.target, format_};
  control::Quarantine& quarantine_;
  control::RowCounts& counts_;
  size_t rows_per_transaction_;

  std::optional<UniqueKeys> unique_keys_;  // read only once a write has collided
};

}  // namespace viewtide::publish
