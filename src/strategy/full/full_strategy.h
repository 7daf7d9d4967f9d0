#pragma once

#include <memory>

#include "dataflow/operators/output.h"
#include "detect/tracker.h"
#include "evaluate/evaluator.h"
#include "publish/target.h"
#include "state/folder.h"
#include "strategy/strategy.h"

namespace viewtide::strategy {

// Runs the whole pipeline into a temporary store, and publishes the rows that differ. It does nothing if a
// change stream shows that no input has changed.
class FullStrategy final : public Strategy {
 public:
  // `tracker` is null if changes to the inputs cannot be followed. The references must outlive this object.
  FullStrategy(const config::View& view, const preflight::SourceInfo& source, const state::Folder& folder,
               detect::Tracker* tracker, evaluate::Evaluator& evaluator, publish::Checkpointer& checkpointer,
               publish::Target& target, control::Quarantine& quarantine, control::Outcome& outcome);

  std::optional<control::RescanReason> reason_to_rescan() override {
    return checkpointer_.reason_to_rescan();
  }
  void start_rescan(const control::RescanReason& /*reason*/) override { is_dirty_ = true; }
  void detect() override;
  bool evaluate_and_apply() override;
  void publish() override;

 private:
  struct Result {
    Result(const std::string& path, dataflow::RowKey key);

    state::ScratchDirectory directory;
    state::Store store;
    state::Queue changed;
    dataflow::Output rows;
  };

  void compute();

  const config::View& view_;
  const preflight::SourceInfo& source_;
  const state::Folder& folder_;
  detect::Tracker* tracker_;
  evaluate::Evaluator& evaluator_;
  publish::Checkpointer& checkpointer_;
  publish::Target& target_;
  control::Quarantine& quarantine_;
  control::Outcome& outcome_;
  bool is_dirty_ = false;  // the view as a whole
  std::optional<Result> result_;
};

}  // namespace viewtide::strategy
