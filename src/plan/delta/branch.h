#pragma once

#include "plan/clock/row_motion.h"
#include "plan/delta/steps.h"
#include "plan/stage.h"

namespace viewtide::plan {

// A step in the making: row-wise stages over one input, until an operator ends them.
class Branch {
 public:
  static Branch over_input(size_t input) { return Branch({.input = input}); }
  static Branch over_operator(size_t upstream) { return Branch({.upstream = upstream}); }

  // The rows of a Join go on where those of `left` have stopped.
  static Branch over_join(size_t join, const Branch& left, size_t root);
  // For rows that go into a JoinInput, where their order is of no use yet.
  Branch unsorted() const;

  // Of the rows that have got this far.
  RowMotion& motion() { return motion_; }
  void start_facet(std::string label) { step_.facet = std::move(label); }

  void add(const Stage& stage) { stages_.push_back(stage); }
  // Replaces any earlier sort. `rank` is the first of the branches that are sorted together.
  void sort_by(bson::Value pattern, size_t rank);
  void sort_first_by(bson::Value pattern) { step_.sort_by = pattern; }
  // For when so many branches come before it.
  void move_back(size_t places) {
    if (rank_) *rank_ += places;
  }
  // Has `probe` noted for each row that gets this far.
  void probe(size_t join, bson::Value probe);
  void probe_clock(size_t clock, const Boundaries& boundaries);

  std::optional<size_t> input() const { return step_.input; }
  bson::Owned sorted_by() const { return step_.sort_by; }
  // Whether the rows can be stored before these stages and lose nothing: the fields that they are sorted by,
  // or the order of their fields.
  bool can_be_stored_before(std::span<const Stage> from_join) const;
  std::optional<size_t> rank() const { return rank_; }
  // `fields` are the expressions that the operator takes. With `as_they_are`, it can do without the server.
  Step finish(size_t number, size_t op, bson::Value fields, bool as_they_are) const;
  // See Step::placing.
  bson::Owned sort_position() const;

 private:
  struct Probe {
    std::string name;
    size_t after;       // so many stages
    Boundaries probed;  // of a join, only its `values`
  };

  explicit Branch(Step step) : step_(std::move(step)) {}
  size_t stages_needed_by(const Probe& probe) const;
  bson::Owned traced(size_t count, bson::Value fields, bool sorted, std::span<const Stage> more = {}) const;
  std::vector<bson::Owned> probe_pipelines() const;

  Step step_;
  RowMotion motion_;
  std::vector<Stage> stages_;
  std::vector<Probe> probes_;
  size_t sorted_after_ = 0;
  std::optional<size_t> rank_;
  std::optional<size_t> root_;
};

}  // namespace viewtide::plan
