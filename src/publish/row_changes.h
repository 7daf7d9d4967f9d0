#pragma once

#include <memory>
#include <span>

#include "control/quarantine.h"
#include "dataflow/outbox.h"
#include "mongo/catalog.h"
#include "publish/row_merger.h"

// Comparing rows with the target's documents. Nothing here writes.
namespace viewtide::publish {

// No target can hold this row, or this target will not.
class RowRefused : public Error {
 public:
  RowRefused(const dataflow::Row& row, const std::string& cause, int code = 0);

  int code() const { return code_; }
  const control::Rejection& rejection() const { return *rejection_; }

 private:
  RowRefused(std::shared_ptr<const control::Rejection> rejection, int code);

  std::shared_ptr<const control::Rejection> rejection_;  // shared, so that copying the exception cannot throw
  int code_;
};

// The rows that are history, under `delta` and `full`. `bucket` leaves frozen buckets out by itself.
struct FrozenRows {
  bson::Owned query;        // missing if there are none
  bool fills_gaps = false;  // one that the target lacks is written all the same
};

// How to turn a view's rows into the target's documents.
struct RowFormat {
  RowMerger merger;
  Date now;  // the value of every $$NOW field that is written
  // For a sharded target: paths among which its shard key is. Filters carry them, and a row moves if one
  // changes.
  std::vector<std::string> routing;
  std::string advice_on_duplicates;  // comes before the error, if a row breaks a unique index
  FrozenRows frozen;
  // Makes these the merger's, or throws. For a view that owns whichever fields it produces.
  std::function<void(const plan::Paths&)> take_fields;

  const dataflow::RowKey& key() const { return merger.key(); }
  // For `find`: the fields that have to be read of a document.
  bson::Owned projection() const;
};

// See RowFormat::routing. Empty unless the collection is sharded.
std::vector<std::string> routing_of(mongo::Client& client, const mongo::Deployment& deployment,
                                    const mongo::Collection& target);

// One document that is not as it should be. Either side is missing where there is no document.
struct RowChange {
  const dataflow::Row* row;
  bson::Owned existing;
  bson::Owned wanted;
  bool loses_row = false;  // it holds one, and the view has none for it
};

// Compares some rows, in the order of their keys, with a collection. The arguments must outlive this object,
// and so must the rows. It throws RowRefused if a row is to blame.
class RowComparison {
 public:
  using Rows = std::span<const dataflow::Row>;
  using OnDocument = std::function<void(bson::Value id, const dataflow::Row&)>;

  // A row with no _id gets one that is made from its key and `salt`.
  RowComparison(mongo::Client& client, const mongo::Namespace& collection, const RowFormat& format,
                std::string salt = {})
      : client_(client), collection_(collection), format_(format), salt_(std::move(salt)) {}

  // Reads what the collection holds under the rows' keys. `on_document` is told of each document that is
  // there or is about to be. It gives up, and returns false, at more than `most_shared` changes of documents
  // that are not all the view's.
  bool compare(Rows rows, const OnDocument& on_document = {}, size_t most_shared = SIZE_MAX);
  // For a collection that is known to hold none of the rows.
  void compare_with_nothing(Rows rows, const OnDocument& on_document = {});

  std::vector<RowChange>& changes() { return changes_; }
  bool changes_shared_documents() const { return shared_ > 0; }
  // How many changes were left out.
  int64_t frozen() const { return frozen_; }

 private:
  void take_new_fields(Rows rows) const;
  void note_document(const dataflow::Row& row, bson::Value existing, bool is_its_row,
                     const OnDocument& on_document);
  void note_no_document(const dataflow::Row& row, const OnDocument& on_document);
  void leave_out_frozen();
  void check_owns_rows() const;
  std::vector<bool> matching(const std::vector<bson::Value>& documents, bson::Value query) const;

  mongo::Client& client_;
  const mongo::Namespace& collection_;
  const RowFormat& format_;
  std::string salt_;
  std::vector<RowChange> changes_;
  size_t shared_ = 0;
  int64_t frozen_ = 0;
};

}  // namespace viewtide::publish
