#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "strategy/delta/pass.h"

namespace viewtide::strategy {

// Rows that one pipeline has to see together, and that are too many for a command as they are. They travel by
// column if that makes them fit, and else are written to a collection of their own.
class ManyRows {
 public:
  // One of these on top of a full batch still fits a command.
  static constexpr size_t kLargestPlain = size_t{10} << 20U;

  // Gives the rows in order. It may be called twice.
  using Source = std::function<void(const std::function<void(bson::Value)>& visit)>;
  // `context` must outlive this object.
  ManyRows(const StepContext& context, const Source& source);

  // Calls `take` with the pipeline's results, once for each try. Returns the error if it fails on these rows.
  std::optional<std::string> evaluate(bson::Value pipeline,
                                      const std::function<void(mongo::Cursor)>& take) const;

 private:
  const StepContext& context_;
  bson::Owned columns_;
  std::unique_ptr<evaluate::Upload> upload_;
};

}  // namespace viewtide::strategy
