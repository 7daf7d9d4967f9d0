#pragma once

#include "bson/builder.h"
#include "plan/stage.h"

namespace viewtide::plan {

// Rewrites a run of row-wise stages so that each output still tells which input made it, its origin.
// The origin is _id for as long as no stage changes that. From then on it rides in the hidden field.
class Trace {
 public:
  enum class Start { in_id, in_origin_field };

  explicit Trace(Start start) : hidden_(start == Start::in_origin_field) {}

  void add(const Stage& stage);
  // Has what `pattern` would sort by at this point come out in a field called `order`. At most once.
  void note_order(bson::Value pattern);
  // Ends the run with { _id: origin, ...fields }, where the fields are the user's expressions.
  bson::Owned finish_with(bson::Value fields);
  // Ends the run with { _id: origin, row: document }.
  bson::Owned finish_with_rows();

 private:
  void hide_origin();

  bson::ArrayBuilder pipeline_;
  bool hidden_;
  bson::Owned pattern_;
  bool order_hidden_ = false;  // the hidden field is { origin, order }
};

// An expression for a document with the fields that `pattern` sorts by. It fails where $sort would.
bson::Owned sorted_values(bson::Value pattern);

}  // namespace viewtide::plan
