#pragma once

#include <map>

#include "base/progress.h"
#include "bson/ordered_key.h"
#include "control/outcome.h"
#include "evaluate/source_reader.h"
#include "strategy/delta/pass.h"
#include "strategy/delta/rejected_documents.h"

namespace viewtide::strategy {

// A step of a `delta` view that reads a collection.
class SourceStep {
 public:
  // Marks the documents that it has in quarantine as dirty. The references must outlive this object.
  SourceStep(const StepContext& context, size_t number, bool sweep_is_due, control::Outcome& outcome);

  // Twins read one collection for different pipelines of a $facet. What one of them sets aside, all leave
  // out.
  void find_twins(std::span<const std::unique_ptr<SourceStep>> steps);
  // Whether it has given them more to read since the last call.
  bool take_dirtied_twins() { return std::exchange(has_dirtied_twins_, false); }

  // Into the store's batch.
  void mark_dirty(bson::Value id);
  // The same, but only in memory, which spares two writes. For a change that would be listed again after a
  // crash.
  void hold_dirty(bson::Value id) { held_.emplace(bson::ordered_key(id), id); }
  void store_held();
  bool may_change_a_join() const {
    return step_.feeds_join && (sweep_is_due_ || !held_.empty() || !state_.dataflow().dirty(number_).empty());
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
  void dirty_twins(bson::Value id);
  void leave_out_rejected(dataflow::Results& results) const;
  void read_dirty(const Pass& pass);
  void read_again(const Pass& pass, const DirtyBatch& batch);
  void accept(std::span<const std::string> origins);
  void set_aside(const evaluate::Evaluation& evaluation, bson::Value id);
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
  RejectedDocuments rejected_;
  std::map<std::string, bson::Owned> held_;  // _ids, by origin
  std::vector<SourceStep*> twins_;
  bool has_dirtied_twins_ = false;

  bool sweep_is_due_;
  size_t uncommitted_ = 0;
  Stopwatch since_commit_;
};

}  // namespace viewtide::strategy
