#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "refresh/admission.h"

namespace viewtide::refresh {

// What a rescan would do to the target.
struct Damage {
  using FieldNames = std::set<std::string, std::less<>>;

  int64_t rows = 0;
  int64_t deletes = 0;
  std::vector<bson::Owned> examples;  // the keys of the first few rows that it would delete
  FieldNames foreign_fields;  // that the target's rows have and the view's have not; only for an adoption

  void add_deletes(bson::Value key, int64_t count = 1);
  // Takes the fields that a row of the view has off `foreign_fields`.
  void spare_fields_of(bson::Value row);
};

// These throw Blocked if the damage needs a person's consent.

// For a target that someone else has filled. It may be the only copy of its rows, so none may be lost.
void guard_adoption(Connections& connections, const config::View& view, const Source& source, Damage damage);

// For a target whose rows may come from another definition or source.
void guard_rescan(const config::View& view, const Doubt& doubt, const Damage& damage);

}  // namespace viewtide::refresh
