#pragma once

#include <functional>
#include <map>
#include <span>

#include "plan/clock/motion.h"

namespace viewtide::plan {

using Motions = std::map<std::string, Motion, std::less<>>;

// Works out how the expressions of one stage move, and gathers the boundaries that they have on the way. Once
// the boundaries of a comparison are known, its result counts as a value that does not move.
class ExpressionMotion {
 public:
  // `fields` are the paths that move. A variable that is not in `variables` is a constant.
  ExpressionMotion(const Motions& fields, Motions variables, std::string stage,
                   std::vector<Boundaries>& found)
      : fields_(fields), variables_(std::move(variables)), stage_(std::move(stage)), found_(found) {}

  Motion of(bson::Value expression);
  // An empty path is the whole document.
  Motion of_field(std::string_view path);

  // For a value that is used in no way that we know. One that is stepwise gets a boundary at each step, and
  // any other that moves becomes opaque.
  Motion blurred(const Motion& motion);
  // For a value on which the result depends. Throws UsageError if it stays opaque.
  void observe(const Motion& motion, std::string_view more_advice = "");

 private:
  using Quantities = std::span<const Quantity>;
  using Wrap = std::function<bson::Owned(const bson::Owned& values)>;

  Motion of_reference(std::string_view text);
  Motion of_let(bson::Value call);
  Motion of_loop(std::string_view name, bson::Value call);
  Motion of_call(bson::Value expression);
  std::vector<Quantity> operands_of(std::string_view name, bson::Value arguments);

  Motion past_roundings(std::string_view name, std::span<Quantity> operands);
  Motion combined(std::string_view name, bson::Value arguments, Quantities operands);
  Motion chosen(std::string_view name, Quantities operands);
  Motion calculated(std::string_view name, Quantities operands);
  Motion converted(std::string_view name, Quantities operands);
  Motion rounded(std::string_view name, Quantities operands);
  Motion of_dates(std::string_view name, bson::Value call, Quantities operands);
  Motion all_blurred(Quantities operands);

  void note(std::vector<Boundaries> boundaries);
  // For the boundaries from `first` on, which were found where only some rows or some variables get to.
  void wrap_from(size_t first, const Wrap& wrap);

  const Motions& fields_;
  Motions variables_;
  std::string stage_;
  std::vector<Boundaries>& found_;
};

// Whether the operator gives a value that changes at most once a second, from a date.
bool makes_steps(std::string_view name, bson::Value arguments);

}  // namespace viewtide::plan
