#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "preflight/preflight.h"
#include "publish/row_writes.h"

namespace viewtide::publish {

// What a rescan would do to the target.
struct RescanImpact {
  using FieldNames = std::set<std::string, std::less<>>;

  int64_t rows = 0;
  int64_t gains = 0;  // documents that have no row and are to get the values of `when_absent`
  int64_t deletes = 0;
  int64_t cleared = 0;                // those of the deletes whose documents stay, without the view's fields
  std::vector<bson::Owned> examples;  // the keys of the first few rows that it would delete
  FieldNames foreign_fields;  // that the target's rows have and the view's have not; only for an adoption

  void add_deletes(bson::Value key, int64_t count = 1);
  // For a document that loses its row. `left` is what stays of it, if anything.
  void add_loss(bson::Value key, bson::Value left) {
    add_deletes(key);
    if (left.present()) ++cleared;
  }
  // Takes the fields that a row of the view has off `foreign_fields`.
  void spare_fields_of(bson::Value row);
};

// These throw Blocked if the impact needs a person's consent.

// For a target that someone else has filled. It may be the only copy of its rows, so none may be lost.
void guard_adoption(config::Connections& connections, const config::View& view,
                    const preflight::SourceInfo& source, RescanImpact impact);

// For a target whose rows may come from another definition or source.
void guard_rescan(const config::View& view, const control::RescanReason& reason, const RescanImpact& impact);

// For a delete that shows only once an adoption is under way, as when the target refuses a new row.
[[noreturn]] void block_adoption(const config::View& view, int64_t deletes);
void check_adoption_loses_nothing(const config::View& view, const RowWrites& writes);

}  // namespace viewtide::publish
