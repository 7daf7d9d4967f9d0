#pragma once

#include <memory>

#include "bson/collation.h"
#include "dataflow/operators/operator.h"
#include "plan/delta/steps.h"

namespace viewtide::dataflow {

// $group. `plan`, `store` and `changed` must outlive the operator.
// Rule: a member updates each accumulator of its group; a group lasts as long as it has a member.
// Cost: one read and one write per touched group and commit, plus what the accumulators keep per member. Once
// the touched groups outgrow memory, changes go through an Overflow.
std::unique_ptr<InnerOperator> make_group(const plan::Group& plan, bson::Collation collation,
                                          state::Store& store, size_t op, state::Queue& changed);

}  // namespace viewtide::dataflow
