#pragma once

#include "dataflow/operators/join.h"

namespace viewtide::dataflow {

// Hands its members to a Join, as the left side.
//
// Where the rest of the $lookup's pipeline has to run for each binding, a member's key there is the id of its
// binding. Each binding that some member has is then a left row of a second Join, which finds its matches.
class JoinInput final : public Operator {
 public:
  // The references must outlive the operator.
  JoinInput(const plan::JoinInput& plan, bson::Collation collation, state::Store& store, size_t number);

  // Before any other call.
  void connect(Join& join, plan::Join::Gives gives) {
    (gives == plan::Join::Gives::matches ? of_bindings_ : of_rows_) = &join;
  }

  std::string contribution(const Member& member, bson::Value evaluated) const override;
  void add(const Member& member, bson::Value evaluated, std::string_view contribution) override;
  void remove(const Member& member, std::string_view contribution) override;
  void list_compared(bson::Value evaluated, std::vector<bson::Value>& values) const override;
  bool is_behind() const override { return plan_.makes_bindings && !touched_.empty(); }
  void catch_up() override;

 private:
  // Its keys, with their size, and then its variables.
  std::string binding_of(bson::Value evaluated) const;

  const plan::JoinInput& plan_;
  bson::Collation collation_;
  state::Store& store_;
  state::Queue touched_;  // the bindings that have gained or lost a member
  Join* of_rows_ = nullptr;
  Join* of_bindings_ = nullptr;
};

}  // namespace viewtide::dataflow
