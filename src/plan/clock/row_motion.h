#pragma once

#include <set>

#include "plan/clock/expression_motion.h"

namespace viewtide::plan {

// Follows the fields that move with the clock from stage to stage. Each call gives the boundaries that a row
// has at that place, and throws UsageError if the result depends on a value that moves at every instant.
class RowMotion {
 public:
  using Found = std::vector<Boundaries>;

  RowMotion() = default;

  // They are over the stage's input.
  Found pass(const Stage& stage);
  // For rows that are stored now and read later, when the fields that move are out of date.
  Found store();
  // For rows that are a result.
  Found finish();
  // Whether no field of the rows moves.
  bool is_still() const { return fields_.empty(); }

  // For a place where stored rows from elsewhere come together with these.
  void unite(const RowMotion& other) { fields_.insert(other.fields_.begin(), other.fields_.end()); }

  // The clock's variable, and those of the $lookup's that move.
  std::set<std::string> moving_variables(const Stage& lookup) const;

 private:
  explicit RowMotion(Motions variables) : variables_(std::move(variables)) {}

  bool is_steady(const Stage& stage) const;
  bool mentions_clock(const Stage& stage) const;
  void pass_query(const Stage& stage, bson::Value query, std::vector<bson::Owned> filter, Found& found) const;
  bool can_guard(const bson::Owned& condition, bool comes_first) const;
  void pass_alternatives(const Stage& stage, bson::Value queries, const std::vector<bson::Owned>& filter,
                         Found& found) const;
  void pass_projection(const Stage& stage, ExpressionMotion& motion, Found& found);
  void pass_lookup(const Stage& stage, ExpressionMotion& motion, Found& found);
  void pass_keyed(const Stage& stage, ExpressionMotion& motion);
  void pass_other(const Stage& stage, ExpressionMotion& motion);

  Motions fields_;
  Motions variables_;  // of the joins around these stages
};

}  // namespace viewtide::plan
