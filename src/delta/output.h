#pragma once

#include <functional>
#include <string>
#include <vector>

#include "delta/operator.h"
#include "delta/row_key.h"

namespace viewtide::delta {

// What the target should hold under one key.
struct Row {
  std::string key;
  bson::Owned key_values;
  bson::Owned document;   // missing when there should be no row; otherwise _id, if it has one, comes first
  bson::Owned origin_id;  // of the document or group that it came from, if that is known
  std::string flaw;       // why no target can hold it, such as a duplicate key; `document` is then missing
};

// The last operator of every view: the rows that the target should hold, and the outbox of keys under which
// the target may differ from them. Rule: a member is a row. Several members may claim one key for a while;
// that is a flaw only if it lasts until the row is read. Cost: two writes per change.
class Output final : public Operator {
 public:
  Output(RowKey key, state::Store& store, size_t step);

  std::string contribution(const Member& member, bson::Value evaluated) const override;
  void add(const Member& member, bson::Value origin_id, bson::Value evaluated,
           std::string_view contribution) override;
  void remove(const Member& member, std::string_view contribution) override;

  const RowKey& row_key() const { return key_; }
  void for_each_document(const std::function<void(bson::Value)>& visit) const;

  struct Page {
    std::vector<Row> rows;
    bool last = true;
  };
  // The outbox's entries after the key `after`, bounded in number and in bytes.
  Page outbox(std::string_view after, size_t most_rows) const;
  bool outbox_empty() const { return outbox_.empty(); }
  int64_t outbox_size() const { return outbox_.count(); }
  // Puts the key of one of the target's documents into the outbox if no row has it, and says whether it did.
  bool enqueue_if_absent(bson::Value document);
  void commit() { store_.commit(); }

  // Takes published rows out of the outbox, and commits. `sequence` is the record's, after publishing them.
  void acknowledge(const std::vector<Row>& rows, int64_t sequence);
  // The same for all but the rows with the given key values, which stay for the next refresh to try.
  void acknowledge_all(int64_t sequence, const std::vector<bson::Value>& kept);
  int64_t acknowledged_sequence() const;

 private:
  void enqueue(std::string_view key, bson::Value key_values);
  Row read_row(state::Scan& rows, std::string_view key, bson::Value key_values) const;
  void commit_acknowledged(int64_t sequence);

  RowKey key_;
  state::Store& store_;
  std::string prefix_;
  state::Queue outbox_;
};

}  // namespace viewtide::delta
