#pragma once

#include <span>

#include "plan/paths.h"
#include "plan/stage.h"

namespace viewtide::plan {

// Which fields a pipeline's rows can have, and which of them are still those of the source's document.
struct RowShape {
  Paths computed;
  Paths kept{kWhole};  // as the source's document has them, but for `computed` and `dropped`
  Paths dropped;
  bool has_unknown = false;  // there may be any other field, from anywhere

  static RowShape of(std::span<const Stage> stages);

  // Whether `computed` and `kept` name every field.
  bool is_listed() const { return !has_unknown && !kept.contains(kWhole); }
  // The names of the fields in a computed document. Empty unless the pipeline names them all.
  Paths fields_in(std::string_view path) const {
    const bool is_known = !has_unknown && !covers(computed, path) && !overlaps(kept, path);
    return is_known ? top_levels_of(relative_to(computed, path)) : Paths();
  }
  bool passes_through(std::string_view path) const {
    return covers(kept, path) && !overlaps(computed, path) && !overlaps(dropped, path);
  }
};

// Whether every row plainly has a value at the path.
bool always_gives(std::span<const Stage> stages, std::string_view path);

}  // namespace viewtide::plan
