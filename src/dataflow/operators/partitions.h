#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "bson/collation.h"
#include "dataflow/operators/operator.h"
#include "dataflow/operators/span.h"
#include "plan/delta/steps.h"
#include "state/queue.h"

namespace viewtide::dataflow {

// Windows, $limit, and whatever else needs all rows of a partition. It stores the members and the results;
// the caller works the one out from the other, and hands it in through a Revision. Rule: a member makes its
// partition stale. Of a partition's new results, only those that differ move on. Cost: one write per change,
// then a read of the partition's members and of its results.
class Partitions final : public InnerOperator {
 public:
  // All arguments must outlive the operator.
  Partitions(const plan::Partitions& plan, bson::Collation collation, state::Store& store, size_t number,
             state::Queue& changed);

  std::string contribution(const Member& member, bson::Value evaluated) const override;
  void add(const Member& member, bson::Value evaluated, std::string_view contribution) override;
  void remove(const Member& member, std::string_view contribution) override;
  void list_compared(bson::Value evaluated, std::vector<bson::Value>& values) const override {
    values.push_back(evaluated["key"]);
  }
  void expect(std::span<const std::string_view> contributions) override;
  void start() override;
  Rows rows() override;
  bool has_row(std::string_view key) const override { return store_.get({results_, key}).has_value(); }

  const plan::Partitions& plan() const { return plan_; }
  bool has_members() const { return store_.scan({members_}).valid(); }
  // Once the members are committed. Also makes stale the partitions that depend on other partitions' members.
  void widen_stale();
  // What the pipeline gets besides the members of some partitions.
  std::vector<bson::Owned> extra_rows() const;
  const bson::Collation& collation() const { return collation_; }
  // For a result whose identity is not a member's. Several may have one value, and each then adds a number.
  std::string key_of_result(bson::Value identity) const;
  // Its keys are the partitions' ordered keys, and its values the packed keys themselves.
  state::Queue& stale() { return stale_; }

  // Reads partitions, in ascending order.
  class Members {
   public:
    explicit Members(const Partitions& owner);
    // Calls `visit(result_key, row)` for each member in order, until that returns false.
    void for_each(std::string_view partition,
                  const std::function<bool(std::string_view, bson::Value)>& visit);

   private:
    bool keeps_order_;
    state::Scan scan_;
  };

  // Replaces the results of some partitions. The store may be committed in between.
  class Revision {
   public:
    // `partitions` are sorted.
    Revision(Partitions& owner, std::span<const std::string> partitions);
    // `key` starts with that of its partition.
    void put(std::string_view key, bson::Value row);
    // Removes the results that were not put.
    void finish();

   private:
    struct Former {
      std::string digest;
      std::string packed_id;
    };

    Partitions& owner_;
    std::unordered_map<std::string, Former> former_;
  };

  // A member that carries a failure in place of a row.
  struct Failure {
    size_t branch = 0;  // which of the operator's steps it came by
    std::string origin;
    bson::Owned origin_id;
    std::string error;
  };
  // Works out a partition's results under $limit. Passes over failures, and returns the first
  // `most` that it meets.
  std::vector<Failure> apply_limit(const std::string& partition, size_t most);

 private:
  std::string key_of_partition(bson::Value partition) const;
  std::string touch(bson::Value partition);

  const plan::Partitions& plan_;
  bson::Collation collation_;
  state::Store& store_;
  std::string members_;
  std::string results_;
  Span span_;
  state::Queue stale_;
  state::Queue& changed_;
};

}  // namespace viewtide::dataflow
