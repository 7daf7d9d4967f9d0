#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bson/builder.h"
#include "plan/delta/steps.h"

namespace viewtide::dataflow {

// What the server needs in order to go on with a window's running outputs from some row. It sums with twice
// the precision of a double, so a result alone is not enough: what was rounded off is kept beside it.
class RunningTotals {
 public:
  // As they stand before a partition's first row. `outputs` must outlive this object.
  explicit RunningTotals(std::span<const plan::Window::Running> outputs)
      : outputs_(outputs), totals_(outputs.size()) {}

  // Takes the next row as the server has given it. Returns it as the server would have, without seeds.
  bson::Owned advance(bson::Value row, bson::Value arguments);

  // The arguments of two rows that stand for all so far.
  std::array<bson::Owned, 2> seeds() const;

  // Empty if no two rows can.
  std::string save() const;
  void load(std::string_view saved);

 private:
  struct Total {
    bson::Owned value;
    double rounded_off = 0;
    bool has_long = false;  // among its arguments
    bool has_double = false;

    void add(bson::Value argument, bson::Value sum);
  };

  std::span<const plan::Window::Running> outputs_;
  std::vector<Total> totals_;
};

}  // namespace viewtide::dataflow
