#pragma once

#include <set>

#include "plan/clock/expression_drift.h"

namespace viewtide::plan {

// Follows the fields that move with the clock from stage to stage. Each call gives the boundaries that a row
// has at that place, and throws UsageError if the result depends on a value that moves at every instant.
class RowDrift {
 public:
  using Found = std::vector<Boundaries>;

  RowDrift() = default;

  // They are over the stage's input.
  Found pass(const Stage& stage);
  // For rows that are stored now and read later, when the fields that move are out of date.
  Found store();
  // For rows that are a result.
  Found finish();
  // For a place where stored rows from elsewhere come together with these.
  void unite(const RowDrift& other) { fields_.insert(other.fields_.begin(), other.fields_.end()); }

  // The clock's variable, and those of the $lookup's that move.
  std::set<std::string> drifting_variables(const Stage& lookup) const;

 private:
  explicit RowDrift(Drifts variables) : variables_(std::move(variables)) {}

  bool is_steady(const Stage& stage) const;
  bool mentions_clock(const Stage& stage) const;
  void pass_query(const Stage& stage, bson::Value query, std::vector<bson::Owned> filter, Found& found) const;
  void pass_projection(const Stage& stage, ExpressionDrift& drift);
  void pass_lookup(const Stage& stage, ExpressionDrift& drift, Found& found);
  void pass_keyed(const Stage& stage, ExpressionDrift& drift);
  void pass_other(const Stage& stage, ExpressionDrift& drift);
  void assign(std::string_view path, const Drift& value, ExpressionDrift& drift, Drifts& fields) const;

  Drifts fields_;
  Drifts variables_;  // of the joins around these stages
};

}  // namespace viewtide::plan
