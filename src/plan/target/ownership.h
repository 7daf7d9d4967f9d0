#pragma once

#include <optional>

#include "plan/analysis/paths_read.h"

// What a view may write in its target, and how that stands to what other views write and read.
namespace viewtide::plan {

// A view's record lists them.
constexpr size_t kMostOwnedPaths = 10'000;

// An update would take any other name for a path, or for an operator.
inline bool can_be_owned(std::string_view name) {
  return !name.empty() && !name.starts_with('$') && name.find('.') == std::string_view::npos;
}

struct Ownership {
  enum class Kind {
    rows,             // whole documents
    listed_fields,    // the paths that the pipeline names
    produced_fields,  // every top-level field that a row has ever had
  };

  Kind kind = Kind::rows;
  Paths paths;         // never of the key
  bson::Owned filter;  // only documents that match are the view's; missing for all
  std::vector<std::string> key;
  bool inserts = true;    // and deletes
  bool replaces = false;  // for fields: a document that has a row loses all of its others
  // For fields: a row may have nothing but its key, so a document like that may be one that the view
  // inserted.
  bool has_bare_rows = false;

  bool has_fields() const { return kind != Kind::rows; }
  bool is_whole_collection() const { return kind == Kind::rows && !filter.present(); }
  // The paths that it may write, now or later.
  Paths reach() const { return kind == Kind::listed_fields && !replaces ? paths : Paths{kWhole}; }
  // The key, and _id.
  Paths identity() const;

  // Queries. For the documents that have one of the paths, and for those with another field than the view's.
  static bson::Owned having_any(const Paths& paths);
  bson::Owned having_foreign_fields() const;

  bson::Owned to_bson() const;
  // A missing value stands for a whole collection.
  static Ownership from_bson(bson::Value stored);
  bool operator==(const Ownership&) const = default;
};

// All that a view writes and reads.
struct Footprint {
  mongo::Namespace target;
  Ownership owns;
  std::vector<Region> reads;  // on the target's cluster

  bool can_change(const Region& region) const;
  bool depends_on(const Footprint& writer) const;
  // What two views would both write, in words, if anything.
  std::optional<std::string> overlap_with(const Footprint& other) const;

  // Without the target, which a record has anyway.
  bson::Owned to_bson() const;
  static Footprint from_bson(mongo::Namespace target, bson::Value stored);
};

}  // namespace viewtide::plan
