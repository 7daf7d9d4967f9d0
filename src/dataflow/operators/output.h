#pragma once

#include "dataflow/made_ids.h"
#include "dataflow/operators/operator.h"
#include "dataflow/operators/recent_rows.h"
#include "dataflow/outbox.h"

namespace viewtide::dataflow {

// The last operator of a view: it stores the rows that the target should hold.
// Rule: a member is a row. Several members may claim one key for a while; that is a flaw only if it lasts
// until the row is read. Cost: two writes per change.
class Output final : public Operator, public Outbox {
 public:
  // `store` and `changed` must outlive the operator.
  Output(RowKey key, state::Store& store, size_t number, state::Queue& changed);

  std::string contribution(const Member& member, bson::Value evaluated) const override;
  void add(const Member& member, bson::Value evaluated, std::string_view contribution) override;
  void remove(const Member& member, std::string_view contribution) override;
  void list_compared(bson::Value evaluated, std::vector<bson::Value>& values) const override;
  void expect(std::span<const std::string_view> contributions) override;

 private:
  Reader reader() const override;
  bool has_row(std::string_view key) const override { return store_.scan({prefix_, key}).valid(); }
  void note_emptied() override { recent_.start(); }
  void add_every_row() override;
  void inherit_ids(const Documents& target, std::span<const std::string> ignored) override;
  void put_row(std::string_view place, bson::Value key_values, bson::Value origin_id, bson::Value row);
  void move_row(std::string_view place, bson::Value from_id, bson::Value to_id);
  void complete(Row& row, state::Scan& rows) const;

  state::Store& store_;
  std::string prefix_;
  state::Queue& changed_;
  RecentRows recent_;
  MadeIds made_ids_{store_};
};

}  // namespace viewtide::dataflow
