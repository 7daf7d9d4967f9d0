#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "bson/collation.h"
#include "dataflow/failures.h"
#include "dataflow/operators/join_side.h"
#include "dataflow/operators/operator.h"
#include "plan/delta/steps.h"

namespace viewtide::dataflow {

// A $lookup with both sides stored. Its members are the right side, and a JoinInput hands it the left one. It
// stores no result: a row is put together from the two sides when it is read.
// Rule: a row that comes or goes meets the other side's rows with its keys, and each such pair has changed.
// Cost: one seek for each key, and one write for each pair.
//
// A result's key is the left place and then the right one, so results are in the order that $unwind gives. A
// left row that meets a failure gives one result, with the error in kOriginField.
class Join final : public InnerOperator {
 public:
  // The references must outlive the operator.
  Join(const plan::Join& plan, bson::Collation collation, state::Store& store, size_t number,
       state::Queue& changed, const Failures& failures);

  std::string contribution(const Member& member, bson::Value evaluated) const override;
  void add(const Member& member, bson::Value evaluated, std::string_view contribution) override;
  void remove(const Member& member, std::string_view contribution) override;
  void list_compared(bson::Value evaluated, std::vector<bson::Value>& values) const override;
  void flush() override { right_is_empty_.reset(); }
  bool is_behind() const override { return !left_.unmet().empty() || !right_.unmet().empty(); }
  void catch_up() override;
  Rows rows() override;
  bool has_row(std::string_view key) const override;
  void finish_reading() override;

  const JoinSide& left() const { return left_; }
  void add_left(std::string_view place, const JoinSide::Entry& entry);
  void remove_left(std::string_view place, std::string_view keys, std::string_view packed_id);

  // Counts committed left rows as changed: those that come from one root, or have one binding, or all of them
  // if that is empty.
  void touch_root(std::string_view root);
  void touch_binding(std::string_view binding);

 private:
  bool gives_pairs() const { return plan_.gives != plan::Join::Gives::arrays; }
  bool gives_lone_rows() const;
  void note_left(std::string_view place, std::string_view keys, std::string_view packed_id);
  void touch(std::string_view place, const JoinSide::Entry& entry);
  void meet_right();
  void meet_left();

  bson::Owned result(std::string_view key, std::string_view stored_left) const;
  bson::Owned matches_of(std::string_view keys) const;
  // Caches the right rows of the next few changed pairs from `key` on, and returns the last of those pairs.
  std::string read_right_rows_ahead(std::string_view key) const;
  // Its result is good until the next call.
  std::string_view cached(const std::string& key, const std::function<std::string()>& read) const;
  void make_room_in_cache() const;
  std::string_view add_to_cache(const std::string& key, std::string value) const;

  const plan::Join& plan_;
  bson::Collation collation_;
  state::Store& store_;
  size_t number_;
  state::Queue& changed_;
  const Failures& failures_;
  JoinSide left_;
  JoinSide right_;
  std::optional<bool> right_is_empty_;
  // While results are read: right rows by their place, or arrays of them by a left row's keys.
  mutable absl::flat_hash_map<std::string, std::string> cache_;
  mutable size_t cached_bytes_ = 0;
};

}  // namespace viewtide::dataflow
