#pragma once

#include <functional>

#include "control/quarantine.h"
#include "dataflow/row_key.h"
#include "evaluate/evaluator.h"

namespace viewtide::evaluate {

// Runs a view's pipeline from scratch, as `full` and `verify` do.
class WholeRun {
 public:
  // `after` are more stages, for the end of the pipeline. All references must outlive this object.
  WholeRun(Evaluator& evaluator, const std::string& view, const plan::WholePipeline& whole,
           control::Quarantine& quarantine, bson::Owned after = {})
      : evaluator_(evaluator),
        view_(view),
        whole_(whole),
        quarantine_(quarantine),
        after_(std::move(after)) {}

  // Runs `work`, which calls for_each_row, and runs it again from its start whenever that has to start over:
  // without a snapshot once one has expired, and without the documents that have gone into quarantine.
  static void until_done(const std::function<void()>& work);

  // Calls `visit(origin, row)` for each row, where the origin may be missing, and returns their number.
  int64_t for_each_row(const dataflow::RowKey& key,
                       const std::function<void(bson::Value, bson::Value)>& visit);

 private:
  struct StartOver : std::exception {};
  bool quarantine_failing();

  Evaluator& evaluator_;
  const std::string& view_;
  const plan::WholePipeline& whole_;
  control::Quarantine& quarantine_;
  bson::Owned after_;
};

}  // namespace viewtide::evaluate
