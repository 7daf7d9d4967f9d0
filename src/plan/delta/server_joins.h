#pragma once

#include <set>

#include "plan/catalog.h"
#include "plan/delta/steps.h"

namespace viewtide::plan {

// One way in which a joined collection's changes reach the rows that a join has filled.
struct ServerJoinPlan {
  ServerJoin join;
  bson::Owned probe;        // { exact, any }, as expressions over a row that is about to be joined
  bson::Owned probe_after;  // for $graphLookup: one more, over the row that it gives
  bson::Owned key;          // the same over a joined document
  // Pipelines over `join.input`. Each gives the joined documents, or more of what the join makes of them.
  std::vector<std::vector<Stage>> sides;
};

// Marking too many rows is safe and too few is not, so whatever gives no equality dirties every row. Empty
// for a $lookup that reads no collection. `moving` are the variables whose values move with the clock.
std::vector<ServerJoinPlan> plan_server_join(const Stage& stage, const std::set<std::string>& moving,
                                             const Catalog& catalog);

// Whether what the stages give depends on an order that they do not decide.
bool leaves_an_order_open(std::span<const Stage> stages, const Catalog& catalog);

}  // namespace viewtide::plan
