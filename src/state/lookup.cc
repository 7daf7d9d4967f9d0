#include "state/lookup.h"

#include <utility>

namespace viewtide::state {

std::string Lookup::value(std::string_view key) {
  // A key that may be the only one is not worth a scan.
  if (!std::exchange(used_, true)) return store_.get({prefix_, key}).value_or("");
  if (!scan_) scan_.emplace(store_.scan({prefix_}, key));
  scan_->skip_to(key);
  return std::string(scan_->valid() && scan_->key() == key ? scan_->value() : "");
}

}  // namespace viewtide::state
