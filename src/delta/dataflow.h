#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "delta/output.h"
#include "plan/plan.h"

namespace viewtide::delta {

// A document that a step's stages gave, with the input that it came from.
struct Evaluated {
  std::string origin;  // the input's ordered key
  bson::Value origin_id;
  bson::Value document;
};

// A plan's operators and ledgers over one store. It is told what inputs evaluate to, and does no I/O but the
// store's.
//
// Each step's ledger remembers what every origin contributed. New contribution minus old is what the operator
// gets, so applying the same evaluation twice changes nothing.
class Dataflow {
 public:
  // `plan` and `store` must outlive this object.
  Dataflow(const plan::Plan& plan, RowKey key, state::Store& store);
  ~Dataflow();

  // What each origin has contributed, as last committed. May be called from another thread than the rest.
  std::vector<std::string> read_ledger(size_t step, std::span<const std::string> origins) const;

  // From now on each of `origins` contributes exactly its documents in `evaluated`, which may be none. Both
  // are sorted by origin. An origin may be applied once per commit.
  void apply(size_t step, std::span<const std::string> origins, std::span<const std::string> ledger,
             std::span<const Evaluated> evaluated);
  // The same for origins that the ledger has never seen, which spares reading it.
  void apply_unseen(size_t step, std::span<const Evaluated> evaluated);

  // Its keys are the origins that contribute anything.
  state::Scan ledger(size_t step) const;

  // Writes the ledgers, the operators' state, their queues and whatever else is in the store's batch,
  // atomically.
  void commit();

  // Whether enough has gathered in memory that it is time to commit.
  bool is_full() const;

  // For every step but the last: its keys that have changed, which are the next step's dirty origins.
  state::Queue& changed(size_t step) { return *queues_.at(step); }
  InnerOperator& inner(size_t step) { return *inner_.at(step); }
  Output& output() { return output_; }

 private:
  Operator& operator_of(size_t step);
  void replace(size_t step, std::string_view origin, std::string_view before,
               std::span<const Evaluated> documents);

  state::Store& store_;
  std::vector<std::unique_ptr<state::Queue>> queues_;
  std::vector<std::unique_ptr<InnerOperator>> inner_;
  Output output_;
  std::string entry_;  // reused for each ledger entry
};

}  // namespace viewtide::delta
