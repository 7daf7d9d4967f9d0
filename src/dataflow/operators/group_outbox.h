#pragma once

#include "bson/builder.h"
#include "dataflow/operators/operator.h"
#include "dataflow/outbox.h"
#include "state/layout.h"

namespace viewtide::dataflow {

// The outbox of a view that ends with a $group and is keyed by _id. The groups are its rows, and their queue
// of changes is the outbox itself, so nothing is stored a second time.
class GroupOutbox final : public Outbox {
 public:
  // All arguments must outlive this object.
  GroupOutbox(RowKey key, InnerOperator& groups, size_t number, state::Store& store, state::Queue& changed)
      : Outbox(std::move(key), store, changed),
        groups_(groups),
        store_(store),
        changed_(changed),
        prefix_(state::prefix(state::Table::groups, number)) {}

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
  // What else a group stores comes right after it, under its key.
  void add_every_row() override {
    const InnerOperator::Rows group_of = groups_.rows();
    for (state::Scan entry = store_.scan({prefix_}); entry.valid();) {
      const std::string key(entry.key());
      changed_.push(key, bson::pack(group_of(key).first()));
      store_.commit_if_large();
      entry.skip_to(key + '\xff');
    }
  }

  std::string queued_form(bson::Value key_values) const override { return bson::pack(key_values.first()); }
  bson::Owned key_values_of(std::string_view queued) const override {
    const bson::Value id = bson::unpack(queued);
    return bson::doc("_id", id.is_nullish() ? bson::kNull : id);
  }

  InnerOperator& groups_;
  state::Store& store_;
  state::Queue& changed_;
  std::string prefix_;
};

}  // namespace viewtide::dataflow
