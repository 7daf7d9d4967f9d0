#include "state/lookup.h"

namespace viewtide::state {

std::string Lookup::value(std::string_view key) {
  if (!scan_) scan_.emplace(store_.scan({prefix_}, key));
  scan_->skip_to(key);
  return std::string(scan_->valid() && scan_->key() == key ? scan_->value() : "");
}

}  // namespace viewtide::state
