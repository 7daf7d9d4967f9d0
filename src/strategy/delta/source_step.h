#pragma once

#include <map>

#include "base/progress.h"
#include "bson/ordered_key.h"
#include "control/outcome.h"
#include "evaluate/source_reader.h"
#include "strategy/delta/pass.h"

namespace viewtide::strategy {

// A step of a `delta` view that reads a collection.
class SourceStep {
 public:
  // The references must outlive this object.
  SourceStep(const StepContext& context, size_t number, bool sweep_is_due, control::Outcome& outcome);

  // Into the store's batch.
  void mark_dirty(bson::Value id);
  // The same, but only in memory, which spares two writes. For a change that would be listed again after a
  // crash.
  void hold_dirty(bson::Value id) { held_.emplace(bson::ordered_key(id), id); }
  void store_held();
  bool may_change_a_join() const {
    return step_.feeds_server_join &&
           (sweep_is_due_ || !held_.empty() || !state_.dataflow().dirty(number_).empty());
  }
  // Reads the dirty documents, then whatever a build has yet to scan, and sweeps if that is due. It stops
  // early once the pass is no longer current.
  void run(const Pass& pass);

 private:
  struct DirtyBatch {
    std::vector<std::string> origins;
    std::vector<bson::Value> ids;
    std::map<std::string, bson::Owned> stored;  // those that come from the queue
  };
  // It has all that are held.
  DirtyBatch take_batch(state::Scan& dirty) const;

  bool is_scanning() const;
  bool has_collated_ids() const { return context_.catalog.inputs[step_.input.value()].collation().present(); }

  void read_dirty(const Pass& pass);
  void read_again(const Pass& pass, const DirtyBatch& batch);

  void set_aside(const evaluate::Evaluation& evaluation, bson::Value id);
  // Lists the documents that a selective filter lets through as dirty, in place of a scan, if it can.
  bool select_by_index();
  void scan(const Pass& pass);
  void take_page(evaluate::SourceReader::Page& page);
  void sweep();
  void commit();

  const StepContext& context_;
  LocalState& state_;
  control::Outcome& outcome_;
  size_t number_;
  const plan::Step& step_;
  evaluate::SourceReader reader_;

  std::map<std::string, bson::Owned> held_;  // _ids, by origin

  bool sweep_is_due_;
  size_t uncommitted_ = 0;
  Stopwatch since_commit_;
};

}  // namespace viewtide::strategy
