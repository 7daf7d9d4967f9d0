#pragma once

#include <map>
#include <span>
#include <string>

#include "control/quarantine.h"
#include "state/queue.h"

namespace viewtide::strategy {

// The documents that one step of a `delta` view has in quarantine. They are committed with the ledger, so
// that each is tried again even if the process dies before its checkpoint.
class RejectedDocuments {
 public:
  RejectedDocuments(state::Store& store, size_t step, plan::Place place, control::Quarantine& quarantine);

  std::vector<bson::Owned> ids() const;
  bool has(const std::string& origin) const { return ids_.contains(origin); }
  // Throws if the view halts on errors.
  void reject(bson::Value id, const std::string& error);
  // For origins that the pipeline has taken. Returns the _ids of those that it had rejected.
  std::vector<bson::Owned> accept(std::span<const std::string> origins);

 private:
  state::Queue queue_;
  plan::Place place_;
  control::Quarantine& quarantine_;
  std::map<std::string, bson::Owned> ids_;
};

}  // namespace viewtide::strategy
