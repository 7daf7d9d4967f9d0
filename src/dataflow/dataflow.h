#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dataflow/clock.h"
#include "dataflow/failures.h"
#include "dataflow/operators/group_outbox.h"
#include "dataflow/operators/join.h"
#include "dataflow/operators/output.h"
#include "dataflow/operators/partitions.h"
#include "dataflow/operators/server_join.h"
#include "dataflow/operators/window.h"
#include "plan/delta/steps.h"

namespace viewtide::dataflow {

// A document that a step's stages gave, with the input that it came from.
struct Evaluated {
  std::string origin;  // the input's ordered key
  bson::Value origin_id;
  bson::Value document;
};

// What a step's pipeline and its probes gave for some inputs, each sorted by origin.
struct Results {
  std::vector<Evaluated> documents;
  std::vector<Evaluated> probes;
};

// A plan's operators and ledgers over one store. It is told what inputs evaluate to, and does no I/O but the
// store's.
//
// Each step's ledger remembers what every origin contributed, and what it probed. New contribution minus old
// is what the operator gets, so applying the same evaluation twice changes nothing.
class Dataflow {
 public:
  using LedgerEntry = std::string;

  // `plan` and `store` must outlive this object.
  Dataflow(const plan::Steps& plan, RowKey key, state::Store& store, bson::Collation collation = {});
  ~Dataflow();

  // For an empty store.
  void start();

  // As last committed. Also has the operator read what those contributions went into. May be called from
  // another thread, while this one waits for the server.
  std::vector<LedgerEntry> read_ledger(size_t step, std::span<const std::string> origins);
  // From now on each of `origins`, which are sorted, contributes and probes exactly what `results` has for
  // it, which may be nothing. An origin may be applied once per commit.
  void apply(size_t step, std::span<const std::string> origins, std::span<const LedgerEntry> ledger,
             const Results& results);
  // The same for origins that the ledger has never seen, which spares reading it.
  void apply_unseen(size_t step, const Results& results);
  // For an input on which a step of a join's side fails. The server may never meet that failure, so the join
  // goes on, but nothing is known of what depends on the input. While there is any, each change to a side has
  // to `retry_deferred_failures`, which dirties every row.
  void defer_failure(size_t step, std::string_view origin, bson::Value id);
  void retry_deferred_failures();
  void dirty_every_row(size_t join_number) { server_join(join_number).dirty_every_row(); }
  Failures& failures() { return failures_; }
  // Once all steps are done and committed: dirties what failures that have come or gone bear on, and commits.
  // False if there is nothing.
  bool dirty_by_failures();
  // Has a failure evaluated again.
  void retry(const Failure& failure);

  // Its keys are the origins that contribute or probe anything.
  state::Scan ledger(size_t step) const;
  bool has_seen_nothing(size_t step) const { return !ledger(step).valid(); }

  // The origins that a step has to evaluate again, each with its packed _id.
  state::Queue& dirty(size_t step);
  // Once a join's steps are done and committed: dirties the origins that its changes reach, and commits.
  void dirty_matching_rows(size_t join_number);
  // `values` has one for each of the plan's clocks. Dirties the origins with a boundary on the way there,
  // commits, and returns how many documents that is. Nothing, and no change, if a clock cannot be followed to
  // its value.
  std::optional<int64_t> move_clocks(bson::Value values);
  bool would_clocks_dirty(bson::Value values) const;

  // Writes the ledgers, the operators' state, their queues and whatever else is in the store's batch,
  // atomically.
  void commit();
  // Whether enough has gathered in memory that it is time to commit.
  bool is_full() const;

  // Once an operator's steps are done and committed: applies some of the changes that it has put off, and
  // commits. False if there were none.
  bool catch_up(size_t op);

  // The operator must be of that kind.
  InnerOperator& inner(size_t op) { return static_cast<InnerOperator&>(*operators_.at(op)); }
  Partitions& partitions(size_t op) { return static_cast<Partitions&>(*operators_.at(op)); }
  Window& window(size_t op) { return static_cast<Window&>(*operators_.at(op)); }
  Outbox& outbox() {
    return group_outbox_ ? *group_outbox_ : static_cast<Outbox&>(static_cast<Output&>(*operators_.back()));
  }
  // Whether the step is never run, because the outbox reads its input.
  bool bypasses(size_t step) const { return group_outbox_ && step + 1 == plan_.steps.size(); }

 private:
  std::unique_ptr<Operator> make_operator(size_t op, state::Queue* changed);
  void publish_groups_directly();
  Join& join(size_t op) { return static_cast<Join&>(*operators_.at(op)); }
  ServerJoin& server_join(size_t op) { return static_cast<ServerJoin&>(*operators_.at(op)); }
  // As a ledger entry has it: a ServerJoin's number, or kFirstClock and a Clock's.
  Probed& probed(uint16_t number);
  bool stores_order(const plan::Step& step) const;
  std::string order_of(const plan::Step& step, const Evaluated& evaluated) const;
  void fetch_collation_keys(size_t step, const Results& results) const;
  // Calls `visit(step, its contributions, its documents)` for each step that this one runs.
  void for_each_run(size_t step, std::string_view contributions, std::span<const Evaluated> documents,
                    const auto& visit) const;
  void replace_entry(size_t step, std::string_view origin, std::string_view before,
                     std::span<const Evaluated> documents, std::span<const Evaluated> probes);
  // Adds to `entry_`.
  void replace_contributions(size_t step, std::string_view origin, std::string_view before,
                             std::span<const Evaluated> documents);
  std::string replace_probes(size_t step, std::string_view origin, std::string_view before,
                             std::span<const Evaluated> probes);

  const plan::Steps& plan_;
  state::Store& store_;
  bson::Collation collation_;
  std::vector<std::unique_ptr<state::Queue>> dirty_;  // by step
  state::Queue changed_rows_;
  Failures failures_;
  std::vector<std::unique_ptr<Operator>> operators_;
  std::vector<std::unique_ptr<Clock>> clocks_;
  std::optional<GroupOutbox> group_outbox_;
  std::string entry_;  // reused for each ledger entry
};

}  // namespace viewtide::dataflow
