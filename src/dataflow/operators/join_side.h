#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bson/value.h"
#include "state/layout.h"
#include "state/queue.h"

namespace viewtide::dataflow {

// One side of a Join: its rows by their place, and an index from their keys to those places.
class JoinSide {
 public:
  // The parts point into the bytes that it was read from.
  struct Entry {
    std::string_view keys;       // sorted, each with its size
    std::string_view packed_id;  // names a left row in messages
    std::string_view binding;    // of a left row that is joined by one
    bson::Value row;

    static Entry read(std::string_view stored);
    bool shares_key_with(const Entry& other) const;
  };

  struct Tables {
    state::Table rows;
    state::Table index;
    state::Table unmet;
  };

  // `store` must outlive this object.
  JoinSide(state::Store& store, size_t op, Tables tables);

  void put(std::string_view place, const Entry& entry);
  void erase(std::string_view place, std::string_view keys);

  // These are as last committed.
  std::optional<std::string> get(std::string_view place) const { return store_.get({rows_, place}); }
  state::Scan rows(std::string_view front_of_place) const { return store_.scan({rows_, front_of_place}); }
  // From a key followed by a place, to the row's packed id. With `key`, from the places alone.
  state::Scan index(std::string_view key = {}) const { return store_.scan({index_, key}); }
  const std::string& rows_prefix() const { return rows_; }

  // The index entries that have come or gone, and have yet to meet the other side. Each value is the length
  // of the key, and then the packed id.
  state::Queue& unmet() { return unmet_; }
  const state::Queue& unmet() const { return unmet_; }
  void note_unmet(std::string_view place, std::string_view keys, std::string_view packed_id);

 private:
  state::Store& store_;
  std::string rows_;
  std::string index_;
  state::Queue unmet_;
};

// For Entry::keys.
std::string listed_keys(std::span<const std::string> keys);

}  // namespace viewtide::dataflow
