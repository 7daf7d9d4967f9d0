#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "dataflow/operators/operator.h"
#include "dataflow/operators/running_totals.h"
#include "plan/delta/steps.h"
#include "state/queue.h"

namespace viewtide::dataflow {

// A $setWindowFields whose frames are bounded or running. It stores the members and the results. The caller
// has the server work out each run of members that it is given, and hands the results back. Rule: a member
// that comes or goes makes those within reach stale, and under a running frame all after it. Cost: a read of
// those and of the members within their reach.
class Window final : public InnerOperator {
 public:
  // All arguments must outlive the operator.
  Window(const plan::Window& plan, state::Store& store, size_t number, state::Queue& changed);

  std::string contribution(const Member& member, bson::Value evaluated) const override;
  void add(const Member& member, bson::Value evaluated, std::string_view contribution) override;
  void remove(const Member& member, std::string_view contribution) override;
  void flush() override { has_results_.reset(); }
  Rows rows() override;
  bool has_row(std::string_view key) const override { return store_.get({results_, key}).has_value(); }

  const plan::Window& plan() const { return plan_; }
  // Each key is a partition's, followed by the place of a change in it. One with no place is stale all
  // through. The values are the partitions' packed keys.
  state::Queue& stale() { return stale_; }

  // What is left to do in one partition.
  struct Work {
    std::string partition;
    bson::Owned id;
    std::deque<std::string> changes;  // their places, ascending
    bool is_whole = false;
    std::optional<std::string> resume;  // where a run was cut short

    bool is_done() const { return changes.empty() && !resume; }
    // Takes out those up to `key`, and returns whether there were any.
    bool pass_changes_through(std::string_view key);
  };

  // Neighbouring members of one partition.
  struct Run {
    std::vector<bson::Owned> rows;
    std::vector<std::string> result_keys;  // empty for a member that is only within reach of a stale one
    std::vector<std::string> formers;      // what is stored under those, once it has been read
    RunningTotals totals;                  // before the first row
    bool has_seeds = false;
    bool is_new = false;  // it is stale all through, so its results are not compared with earlier ones
    size_t bytes = 0;
  };

  // The next run, as last committed. If that is cut short, its results must be committed before the next
  // call.
  Run take_run(Work& work) const;
  // As last committed, for those that lack them. May be called from another thread, which leaves the runs'
  // rows alone.
  void read_formers(std::span<Run* const> runs) const;
  // `results` has one of the pipeline's for each row. The run's formers must have been read.
  void put(Run& run, std::span<const bson::Value> results);
  // As last committed.
  void erase_results(std::string_view partition);

 private:
  std::string result_key(std::string_view partition, std::string_view place, size_t order_length) const;
  void touch(std::string_view partition, std::string_view place, std::string_view packed_id);
  // The place of the furthest member that is within reach before `place`.
  std::string reach_back(std::string_view partition, std::string place) const;
  std::string take_first_stale(Work& work) const;
  // False if they cannot be had.
  bool load_totals(std::string_view partition, std::string_view place, Run& run) const;

  const plan::Window& plan_;
  state::Store& store_;
  std::string members_;
  std::string results_;
  state::Queue stale_;
  state::Queue& changed_;
  std::optional<bool> has_results_;
};

}  // namespace viewtide::dataflow
