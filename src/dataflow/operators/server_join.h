#pragma once

#include "bson/collation.h"
#include "dataflow/operators/operator.h"
#include "dataflow/probed.h"
#include "plan/delta/steps.h"
#include "state/queue.h"

namespace viewtide::dataflow {

// The joined side of a $lookup, and who has probed it. The lookup itself runs on the server.
// Rule: a joined document that changes dirties the origins that probed its old or its new keys. Keys are
// short digests, and one that two values share only dirties more. Cost: one seek per changed key, and one
// write per dirtied origin.
class ServerJoin final : public Operator, public Probed {
 public:
  static constexpr size_t kKeyBytes = 8;

  // `plan` and `store` must outlive the operator.
  ServerJoin(const plan::ServerJoin& plan, bson::Collation collation, state::Store& store, size_t number);

  std::string contribution(const Member& member, bson::Value evaluated) const override;
  void add(const Member& member, bson::Value evaluated, std::string_view contribution) override;
  void remove(const Member& member, std::string_view contribution) override;
  void list_compared(bson::Value evaluated, std::vector<bson::Value>& values) const override;
  void dirty_every_row();

  std::set<std::string> keys_probed_by(bson::Value probe) const override;
  void add_prober(std::string_view key, size_t step, std::string_view origin, bson::Value origin_id) override;
  void remove_prober(std::string_view key, size_t step, std::string_view origin) override;

  // Calls `dirty` for the probers of every key that has changed, as last committed.
  void dirty_matching_rows(const Dirty& dirty);

 private:
  void note_changed(std::string_view contribution);
  bool is_within_bounds(std::string_view operands, std::string_view limits) const;
  void dirty_probers(state::Scan& probers, std::string_view key, std::string_view limits,
                     const Dirty& dirty) const;

  const plan::ServerJoin& plan_;
  bson::Collation collation_;
  size_t probe_bytes_;  // of a key with a probe's operands
  state::Store& store_;
  std::string probers_;
  state::Queue changed_;
};

}  // namespace viewtide::dataflow
