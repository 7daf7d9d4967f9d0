#pragma once

#include <cstdint>
#include <string>

// The store's key layout. A key starts with its step's or its operator's number and its table's letter.
namespace viewtide::state {

// Raise this with any change to keys or values, here or in an operator. A store of another format is built
// again by a rescan.
constexpr int32_t kFormat = 4;

enum class Table : char {
  checkpoint = 'b',    // how far the state has come, and what it was built from
  acknowledged = 'a',  // the record's sequence when the outbox was last cleared

  commits = 'c',   // the store's own count of them
  ledger = 'l',    // origin -> what it probed, and its contributions
  groups = 'g',    // group key -> totals; group key, accumulator, value, origin -> value
  overflow = 'v',  // round, range, number -> changes to groups that have been put off
  rows = 'r',      // row key, origin -> row
  pending = 'p',   // round, key -> key values: changed, and not yet passed on. The last step's is the outbox
  failures = 'q',  // an input or a partition -> the failures met in it
  versions = 'V',  // origin -> digest of a document that fails, under a watermark
  consequences = 'j',  // round, a root or a binding whose failure has come or gone
  dirty = 'd',         // round, origin -> _id of a document that has to be read again
  probers = 'k',       // join key, step, origin -> the origin's _id
  deferred = 'x',      // origin -> _id of an input on which a join's side fails
  members = 'm',       // partition, place -> identity, row
  stale = 't',         // round, partition -> its key: a member has changed since the results were worked out
  results = 'w',       // partition, identity -> row
  span = 'f',          // the values that $densify spans, in both orders; its partitions
  skipped = 'n',       // identity of a row that a $skip holds back
  clock = 'y',         // the value of one of the plan's clocks, at the instant that the state is as of
  boundaries = 'z',    // boundary, step, origin -> the boundary's length, the origin's _id
  documents = 'i',     // _id of a document of the target -> the key values of the row that it holds
  swapped = 'h',       // an _id of our making -> the one that stands in for it

  // The two sides of a stored join:
  left_rows = 'L',   // place -> keys, _id, binding, row
  left_index = 'M',  // key, place -> _id
  left_unmet = 'N',  // round, key, place: has come or gone, and has yet to meet the other side
  right_rows = 'R',
  right_index = 'S',
  right_unmet = 'T',

  // Only while rows are compared with a target:
  unkeyed = 'u',   // rows of the pipeline that have no _id, in an order of their content
  expected = 'e',  // row key -> row of the pipeline
  observed = 'o',  // row key -> row of the target
  stray = 's',     // rows of the target whose key the pipeline does not have, in an order of their content
};

inline std::string prefix(Table table, size_t step = 0) {
  return {static_cast<char>(step >> 8U), static_cast<char>(step), static_cast<char>(table)};
}

}  // namespace viewtide::state
