#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "dataflow/row_key.h"
#include "state/queue.h"

namespace viewtide::dataflow {

// What the target should hold under one key.
struct Row {
  std::string key;
  bson::Owned key_values;
  bson::Owned document;     // missing when there should be no row; otherwise _id, if it has one, comes first
  bson::Owned origin_id;    // of the document or group that it came from, if that is known
  std::string flaw;         // why no target can hold it, such as a duplicate key; `document` is then missing
  bool is_refused = false;  // there is a row, but it is in quarantine; `document` is then missing

  // Sets `document`, or else `flaw`.
  void fill_in(bson::Owned row);
};

// The keys under which the target may differ from the view, and the way to the view's rows.
class Outbox {
 public:
  // `store` and `queue` must outlive this object.
  Outbox(RowKey key, state::Store& store, state::Queue& queue)
      : key_(std::move(key)), store_(store), queue_(queue) {}
  virtual ~Outbox() = default;
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;

  const RowKey& row_key() const { return key_; }
  bool empty() const { return queue_.empty(); }
  int64_t size() const { return queue_.count(); }

  struct Page {
    std::vector<Row> rows;
    bool last = true;
  };
  // The entries after the key `after`, bounded in number and in bytes.
  Page page(std::string_view after, size_t most_rows) const;
  void for_each_row(const std::function<void(const Row&)>& visit) const;

  virtual bool has_row(std::string_view key) const = 0;
  void add_key(bson::Value key_values);
  virtual void add_every_row() = 0;

  // For a rescan, when it holds every row. A row with no _id of its own takes that of a document with the
  // same content, apart from the `ignored` fields, so that it need not be written again.
  using Documents = std::function<void(const std::function<void(bson::Value)>& visit)>;
  virtual void inherit_ids(const Documents& /*target*/, std::span<const std::string> /*ignored*/) {}

  // Where the key is not _id, this remembers which document holds a row, since the event of a delete has no
  // other field. It is committed as the row is acknowledged.
  void note_document(bson::Value id, const Row& row);
  // Adds the key of the row that the document last held, if any.
  void add_former_row_of(bson::Value id);

  void commit() { store_.commit(); }

  // Takes published rows out, and commits. `sequence` is the record's, after publishing them.
  void acknowledge(const std::vector<Row>& rows, int64_t sequence);
  // The same for all but the rows with the given key values, which stay for the next refresh to try.
  void acknowledge_all(int64_t sequence, const std::vector<bson::Value>& kept);
  int64_t acknowledged_sequence() const;

 protected:
  // Completes rows that have only their keys, which ascend from one call to the next.
  using Reader = std::function<void(Row&)>;
  virtual Reader reader() const = 0;

  // Between a key's values and what the queue holds for it.
  virtual std::string queued_form(bson::Value key_values) const { return std::string(key_values.bytes()); }
  virtual bson::Owned key_values_of(std::string_view queued) const {
    return bson::Value(bson::Type::document, queued);
  }
  virtual void note_emptied() {}

 private:
  void note_acknowledged(int64_t sequence);

  RowKey key_;
  state::Store& store_;
  state::Queue& queue_;
};

}  // namespace viewtide::dataflow
