#pragma once

#include "dataflow/operators/operator.h"
#include "plan/delta/steps.h"
#include "state/queue.h"

namespace viewtide::dataflow {

// A $skip with no $limit.
// Rule: every member is passed on as it comes, but for those that are marked as skipped.
// Cost: two writes per change, and a read of as many keys as are skipped.
class Skip final : public InnerOperator {
 public:
  // All arguments must outlive the operator.
  Skip(const plan::Skip& plan, state::Store& store, size_t number, state::Queue& changed);

  std::string contribution(const Member& member, bson::Value evaluated) const override;
  void add(const Member& member, bson::Value evaluated, std::string_view contribution) override;
  void remove(const Member& member, std::string_view contribution) override;
  bool is_behind() const override { return !stale_.empty(); }
  void catch_up() override;
  Rows rows() override;
  bool has_row(std::string_view key) const override;

 private:
  std::string key_of(const Member& member) const;
  void note_changed(std::string_view key);

  const plan::Skip& plan_;
  state::Store& store_;
  std::string members_;
  std::string results_;
  std::string skipped_;
  state::Queue stale_;
  state::Queue& changed_;
};

}  // namespace viewtide::dataflow
