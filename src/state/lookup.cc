#include "state/lookup.h"

namespace viewtide::state {

std::string Lookup::value(std::string_view key) {
  // A seek searches every table file, and a point read only until it finds the key. Walking is tried again
  // now and then.
  constexpr int kPointReadsBetweenWalks = 16;
  if (scan_ && scan_->is_leaping() && ++point_reads_ % kPointReadsBetweenWalks > 1) {
    return store_.get({prefix_, key}).value_or("");
  }
  if (!scan_) scan_.emplace(store_.scan({prefix_}, key));
  scan_->skip_to(key);
  return std::string(scan_->valid() && scan_->key() == key ? scan_->value() : "");
}

}  // namespace viewtide::state
