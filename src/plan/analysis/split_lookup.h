#pragma once

#include <optional>
#include <vector>

#include "plan/join_key.h"
#include "plan/stage.h"

namespace viewtide::plan {

// A $lookup, taken apart at the equalities that tie joined documents to a row.
struct SplitLookup {
  struct Operands {
    std::vector<bson::Owned> exact;
    bson::Owned any;
    JoinKey key;

    // The expression for what a JoinKey reads.
    bson::Owned expression() const;
  };

  std::vector<Stage> before_key;  // these do not depend on the row
  Operands local;                 // over the row and the variables of `let`
  Operands foreign;               // over what `before_key` gives
  std::vector<Stage> after_key;   // over the matches of one row

  // Whether the server takes every joined document as far as the key, for every row.
  bool meets_every_document = false;

  bool has_key() const { return !local.exact.empty() || local.any.present(); }
};

// Nothing if stored rows cannot give just what the server would, or if they would be far more than the two
// sides.
std::optional<SplitLookup> split_lookup(const Stage& lookup);

// Whether the stage plainly gives no error, whatever a document holds.
bool never_fails(const Stage& stage);

}  // namespace viewtide::plan
