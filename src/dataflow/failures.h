#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "bson/value.h"
#include "plan/delta/steps.h"
#include "state/queue.h"

namespace viewtide::dataflow {

// An input of a step, or a partition, on which the pipeline fails.
struct Failure {
  size_t step = 0;  // for a partition, its operator's last
  std::string origin;
  bson::Owned id;  // of the root, or the partition's key
  std::string error;
  std::string binding;  // in a Join's side: the id of the one that meets it, or empty if all do
  bool is_of_partition = false;
};

// The failures that a view has met. Each stands until what it depends on changes and it is evaluated again,
// so it costs nothing in between. They are committed with the ledgers, and all held in memory.
//
// A root is set aside whole: while one of its rows fails, the others are left out too. That goes for all that
// a $facet's pipelines make of one document.
class Failures {
 public:
  // Both must outlive this object.
  Failures(const plan::Steps& plan, state::Store& store);

  // Before any other call, once the store is known to be of this plan.
  void load();

  // For origins of a step that have been evaluated with no error.
  void clear(size_t step, std::span<const std::string> origins);
  void note(Failure failure);
  // Replaces what has been met in working out one partition.
  void note_in_partition(size_t op, std::string_view partition, std::vector<Failure> failures);

  void for_each(const std::function<void(const Failure&)>& visit) const;

  // Whether a step has to leave out what it makes of an origin.
  bool leaves_out(size_t step, std::string_view origin) const;
  bool has_any_in_partition(size_t op, std::string_view partition) const;
  bool has_any_in_side_of(size_t join) const;
  // The error that the left rows of a Join with that binding meet, if any.
  const std::string* met_by(size_t join, std::string_view binding) const;

  // What failures that have come or gone mean for other rows, as last committed. `root` is called for each
  // step that leaves one out or takes it back, and `binding` for each Join. Commits. False if there was
  // nothing.
  struct Consequences {
    std::function<void(size_t step, std::string_view root, std::string_view packed_id)> root;
    std::function<void(size_t join, std::string_view binding)> binding;
  };
  bool take_consequences(const Consequences& consequences);

 private:
  // What a failure sets aside: a root within its scope, or a binding within its Join.
  using Subject = std::pair<size_t, std::string>;

  void replace(const std::string& site, std::vector<Failure> failures);
  // Returns the key under which its consequences wait, if it is the first or the last for its subject.
  std::string count(const Failure& failure, int change);
  bool is_last_of_chain(size_t step) const;

  const plan::Steps& plan_;
  state::Store& store_;
  std::vector<size_t> scopes_;   // by step: the first of those whose roots are the same documents
  std::vector<bool> is_shared_;  // by scope: it has several steps
  std::map<std::string, std::vector<Failure>> by_site_;
  std::map<Subject, int> roots_;
  std::map<Subject, std::multiset<std::string>> bindings_;  // the errors
  size_t in_sides_ = 0;
  bool is_loaded_ = false;
  state::Queue changed_;
};

}  // namespace viewtide::dataflow
