#pragma once

#include <memory>
#include <span>

#include "control/fence.h"
#include "detect/read_point.h"
#include "mongo/catalog.h"
#include "mongo/cursor.h"

namespace viewtide::evaluate {

// The documents that were asked for have to travel in one command, and are too large for that.
class TooManyDocuments : public Error {
 public:
  TooManyDocuments() : Error("too many documents for one command") {}
};

// Rows that are too many for one command, held on the server for as long as this object lives.
class Upload {
 public:
  virtual ~Upload() = default;

  virtual void add(bson::Value row) = 0;
  // Sends the last of them.
  virtual void finish() = 0;
  // Over the rows in the order in which they were added, or over none of them.
  virtual mongo::Cursor over_all(bson::Value stages) = 0;
  virtual mongo::Cursor over_none(bson::Value stages) = 0;
  // Once the results have been read. Throws ConcurrentChange if the server has lost rows meanwhile.
  virtual void check_complete() = 0;
};

// Has MongoDB run stages, over a view's inputs or over rows from local state. Viewtide evaluates no
// expression itself, so each behaves just as it does on the user's own server. The view's `let` and collation
// apply, and the point's instant.
//
// Every call throws mongo::Error. Not thread-safe.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  // The moment as of which the inputs are read.
  virtual detect::ReadPoint& point() = 0;

  // `options` are more of aggregate's.
  virtual mongo::Cursor over_collection(const mongo::Namespace& input, bson::Value stages,
                                        bson::Value options = {}) = 0;
  virtual mongo::Cursor over_ids(const mongo::Collection& input, std::span<const bson::Value> ids,
                                 bson::Value stages) = 0;
  // from <= _id < to. A missing bound is open.
  virtual mongo::Cursor over_id_range(const mongo::Collection& input, bson::Value from, bson::Value to,
                                      bson::Value stages) = 0;

  // `rows` is an array. Stages that join must read the inputs at the point, which may take a wait.
  enum class Joins { none, some };
  virtual mongo::Cursor over_rows(bson::Value rows, bson::Value stages, Joins joins = Joins::none) = 0;
  virtual std::unique_ptr<Upload> start_upload(const control::Fence& fence) = 0;

  // Whether the server would answer the query from an index.
  virtual bool has_index_for(const mongo::Collection& input, bson::Value query) = 0;
  // The _id so many places after `from`, or after the first. It is found in the index alone, and is missing
  // past the end.
  virtual bson::Owned id_after(const mongo::Collection& input, bson::Value from, size_t skipped) = 0;
  virtual int64_t estimate_count(const mongo::Namespace& input) = 0;

  // For another thread, at a copy of the point. The server gives each query one core.
  virtual std::unique_ptr<Evaluator> on_second_connection() = 0;
};

}  // namespace viewtide::evaluate
