#pragma once

#include <functional>
#include <map>
#include <span>

#include "plan/clock/drift.h"

namespace viewtide::plan {

using Drifts = std::map<std::string, Drift, std::less<>>;

// Works out how the expressions of one stage move, and gathers the boundaries that they have on the way. Once
// the boundaries of a comparison are known, its result counts as a value that does not move.
class ExpressionDrift {
 public:
  // `fields` are the top-level fields that move. A variable that is not in `variables` is a constant.
  ExpressionDrift(const Drifts& fields, Drifts variables, std::string stage, std::vector<Boundaries>& found)
      : fields_(fields), variables_(std::move(variables)), stage_(std::move(stage)), found_(found) {}

  Drift of(bson::Value expression);
  // An empty path is the whole document.
  Drift of_field(std::string_view path);

  // For a value that is used in no way that we know. One that is stepwise gets a boundary at each step, and
  // any other that moves becomes opaque.
  Drift blurred(const Drift& drift);
  // For a value on which the result depends. Throws UsageError if it stays opaque.
  void observe(const Drift& drift);

 private:
  using Quantities = std::span<const Quantity>;
  using Wrap = std::function<bson::Owned(const bson::Owned& values)>;

  Drift of_reference(std::string_view text);
  Drift of_let(bson::Value call);
  Drift of_loop(std::string_view name, bson::Value call);
  Drift of_call(bson::Value expression);
  std::vector<Quantity> operands_of(std::string_view name, bson::Value arguments);

  Drift combined(std::string_view name, bson::Value arguments, Quantities operands);
  Drift chosen(std::string_view name, Quantities operands);
  Drift calculated(std::string_view name, Quantities operands);
  Drift rounded(std::string_view name, Quantities operands);
  Drift of_dates(std::string_view name, bson::Value call, Quantities operands);
  Drift all_blurred(Quantities operands);

  void note(std::vector<Boundaries> boundaries);
  // For the boundaries from `first` on, which were found where only some rows or some variables get to.
  void wrap_from(size_t first, const Wrap& wrap);

  const Drifts& fields_;
  Drifts variables_;
  std::string stage_;
  std::vector<Boundaries>& found_;
};

// Whether the operator gives a value that changes at most once a second, from a date.
bool makes_steps(std::string_view name, bson::Value arguments);

}  // namespace viewtide::plan
