#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bson/value.h"
#include "state/queue.h"

namespace viewtide::dataflow {

constexpr size_t kLargestRow = size_t{16} << 20U;

// One of the documents that a step's stages made of one input. Members sort by their fields, with `order`
// first, which is how every order that a pipeline leaves open is decided.
struct Member {
  std::string_view origin;  // the input's ordered key
  uint32_t ordinal = 0;     // an input gives several documents after $unwind

  std::string_view order;   // by a $sort before the operator; see plan::Step
  std::string_view branch;  // tells the steps of one operator apart
  bson::Value origin_id;    // names the input in messages; missing in a member that is removed

  // As part of a key.
  std::string place() const;
  void append_place(std::string& key) const;
  // Among its operator's steps.
  uint16_t branch_number() const;
};

// A keyed operator: it takes members in and out, and notes in its queue which of its own keys that changed.
// It keeps its state in the store that it was given, and never talks to a server. Not thread-safe.
class Operator {
 public:
  virtual ~Operator() = default;

  // What the ledger keeps of an evaluated document: enough to remove it, and different whenever its effect
  // is.
  virtual std::string contribution(const Member& member, bson::Value evaluated) const = 0;

  virtual void add(const Member& member, bson::Value evaluated, std::string_view contribution) = 0;
  virtual void remove(const Member& member, std::string_view contribution) = 0;

  // Says that these contributions may be removed soon, so that what they touch can be read ahead. May be
  // called from another thread, while no other call is made.
  virtual void expect(std::span<const std::string_view> /*contributions*/) {}

  // The same for evaluated documents that are about to be added, from the calling thread.
  virtual void expect_added(std::span<const bson::Value> /*evaluated*/) {}

  // Adds the parts of an evaluated document that it will compare, so that their collation keys can be fetched
  // along with others'.
  virtual void list_compared(bson::Value /*evaluated*/, std::vector<bson::Value>& /*values*/) const {}

  // Says that these evaluated documents are about to be added, so that the waits for memory can overlap.
  virtual void prefetch(std::span<const bson::Value> /*evaluated*/) const {}

  // Called once, on an empty store.
  virtual void start() {}
  // Puts whatever is held in memory into the store's batch.
  virtual void flush() {}
  // Whether it has put changes off. They must be caught up with before its rows are read.
  virtual bool is_behind() const { return false; }
  // Applies as many of those as one commit should take. Everything must have been committed.
  virtual void catch_up() {}
  // Whether so much is held that it should be flushed soon.
  virtual bool is_full() const { return false; }
};

// An operator whose rows are the input of another step.
class InnerOperator : public Operator {
 public:
  // Gives the row under one of the operator's keys, which may be missing. The keys must ascend.
  using Rows = std::function<bson::Owned(std::string_view key)>;
  // Every add and remove must have been committed. Good until the next commit.
  virtual Rows rows() = 0;
  // For a single key, on the same condition.
  virtual bool has_row(std::string_view key) const = 0;
  // Frees what it has kept from one call of `rows` to the next.
  virtual void finish_reading() {}
};

}  // namespace viewtide::dataflow
