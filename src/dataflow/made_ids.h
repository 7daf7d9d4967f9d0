#pragma once

#include <functional>

#include "bson/value.h"
#include "state/store.h"

namespace viewtide::dataflow {

// The _ids of rows that have none of their own. Each is made from the row's place, unless a rescan has found
// a document of the target with the same content under another: another plan may have made that, or a cron
// job. The two _ids are then swapped for good, so that no later row can be given the one that was taken over.
class MadeIds {
 public:
  // `store` must outlive this object.
  explicit MadeIds(state::Store& store);

  bson::Owned at(std::string_view place) const;

  // Forgets what `offer` and `seek` have gathered, and the table of observed documents.
  void clear_pairing();
  // These gather documents that have no row and rows that have no document, by a digest of their content.
  void offer(std::string_view content, bson::Value id);
  void seek(std::string_view content, std::string_view place);
  // Pairs them up, and calls `move(place, made, inherited)` for each. The store may be committed in between.
  void pair_up(const std::function<void(std::string_view, bson::Value, bson::Value)>& move);

 private:
  state::Store& store_;
  std::string swapped_;
  bool has_swaps_;
};

}  // namespace viewtide::dataflow
