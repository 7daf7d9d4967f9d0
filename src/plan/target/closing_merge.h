#pragma once

#include "config/config.h"
#include "plan/paths.h"
#include "plan/stage.h"

namespace viewtide::plan {

// What a pipeline's last stage does to the target. With $out, or no such stage, it replaces and inserts.
struct ClosingMerge {
  enum class WhenMatched { replace, merge, set };

  WhenMatched when_matched = WhenMatched::replace;
  bool inserts = true;
  // For `set`: paths that do not overlap, each with an expression over the row.
  std::vector<Assignment> assignments;

  // Throws UsageError if running the stage twice would not leave what running it once does.
  static ClosingMerge of(const config::View& view);
};

// Throws a UsageError that ends with the pipeline to use instead: `stages`, then the view's closing stage as
// a $merge with the fields of `changes`.
[[noreturn]] void refuse_with_pipeline(const config::View& view, std::string_view reason,
                                       std::vector<Stage> stages, bson::Value changes);

}  // namespace viewtide::plan
