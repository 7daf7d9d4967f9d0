#pragma once

#include "bson/builder.h"
#include "dataflow/operators/operator.h"
#include "dataflow/outbox.h"

namespace viewtide::dataflow {

// The outbox of a view that ends with a $group and is keyed by _id. The groups are its rows, and their queue
// of changes is the outbox itself, so nothing is stored a second time.
class GroupOutbox final : public Outbox {
 public:
  // All arguments must outlive this object.
  GroupOutbox(InnerOperator& groups, state::Store& store, state::Queue& changed)
      : Outbox(RowKey({"_id"}), store, changed), groups_(groups) {}

 private:
  Reader reader() const override {
    return [group_of = groups_.rows()](Row& row) {
      bson::Owned group = group_of(row.key);
      if (!group.present()) return;
      row.origin_id = group.first();
      row.fill_in(std::move(group));
    };
  }

  bool has_row(std::string_view key) const override { return groups_.has_row(key); }
  std::string queued_form(bson::Value key_values) const override { return bson::pack(key_values.first()); }
  bson::Owned key_values_of(std::string_view queued) const override {
    const bson::Value id = bson::unpack(queued);
    return bson::doc("_id", id.is_nullish() ? bson::kNull : id);
  }

  InnerOperator& groups_;
};

}  // namespace viewtide::dataflow
