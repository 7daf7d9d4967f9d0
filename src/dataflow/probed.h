#pragma once

#include <functional>
#include <set>
#include <string>

#include "bson/value.h"

namespace viewtide::dataflow {

// What a step's results depend on besides its own input: a joined collection, or the clock. It remembers
// which origins have probed it for what, so that a change of it can make those dirty.
class Probed {
 public:
  using Dirty = std::function<void(size_t step, std::string_view origin, std::string_view packed_id)>;

  virtual ~Probed() = default;

  virtual std::set<std::string> keys_probed_by(bson::Value probe) const = 0;
  virtual void add_prober(std::string_view key, size_t step, std::string_view origin,
                          bson::Value origin_id) = 0;
  virtual void remove_prober(std::string_view key, size_t step, std::string_view origin) = 0;
};

}  // namespace viewtide::dataflow
