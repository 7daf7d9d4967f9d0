#pragma once

#include <map>
#include <string>
#include <vector>

#include "bson/value.h"
#include "config/config.h"
#include "plan/rewrite/omissions.h"

namespace viewtide::control {

// Something that cannot be in the view as the data stands.
struct Rejection {
  enum class Kind {
    document,  // the pipeline fails on it; `id` is its _id
    group,     // a stage that groups fails on it, or a later one; see `place`
    bucket,    // the pipeline fails on it, or the target refuses one of its rows; `id` is its key
    row,       // the target cannot hold it; `id` has its key's fields
  };
  Kind kind = Kind::document;
  bson::Owned id;
  std::string error;
  plan::Place place;  // of a group, and of a document that is not the source's

  std::string describe() const;
  bson::Owned to_bson() const;
  static Rejection from_bson(bson::Value stored);
};

// What one refresh has rejected. It is stored in the view's record, in the same write as the checkpoint.
class Quarantine {
 public:
  // Past this, the fault is the pipeline's and not a few documents'.
  static constexpr size_t kMostEntries = 1000;

  explicit Quarantine(config::OnError policy) : policy_(policy) {}

  // Throws, naming it, if the policy is to halt or the quarantine is full.
  void add(Rejection rejection);
  void release(Rejection::Kind kind, bson::Value id, const plan::Place& place = {});

  void release_all(Rejection::Kind kind);
  void clear() { *this = Quarantine(policy_); }

  bool halts() const { return policy_ == config::OnError::halt; }
  bool has(Rejection::Kind kind, bson::Value id) const;
  size_t size() const { return entries_.size(); }
  std::vector<bson::Value> ids(Rejection::Kind kind) const;
  bson::Owned to_bson() const;

 private:
  config::OnError policy_;
  std::map<std::string, Rejection> entries_;
  size_t bytes_ = 0;
};

}  // namespace viewtide::control
