#pragma once

#include "bson/builder.h"
#include "plan/stage.h"

namespace viewtide::plan {

// Rewrites a run of row-wise stages so that each output still tells which input made it, its origin.
//
// The origin is _id for as long as no stage changes that. From then on it rides in kOriginField, which the
// user's stages cannot observe. A rewritten stage fails on the same documents as the user's does.
class Trace {
 public:
  enum class Start { in_id, in_origin_field };
  explicit Trace(Start start) : hidden_(start == Start::in_origin_field) {}

  void add(const Stage& stage);

  // Ends the run with { _id: origin, ...fields }, where the fields are the user's expressions.
  bson::Owned finish_with(bson::Value fields);
  // Ends the run with { _id: origin, row: document }.
  bson::Owned finish_with_rows();

 private:
  void add_hidden(const Stage& stage);
  void add_isolated(const Stage& stage);

  bson::ArrayBuilder pipeline_;
  bool hidden_;
};

}  // namespace viewtide::plan
