#include "publish/row_merger.h"

#include <fmt/core.h>

#include "base/text.h"
#include "bson/ordered_key.h"
#include "mongo/filters.h"

namespace viewtide::publish {

using bson::Owned;
using bson::Type;
using bson::Value;

RowMerger::RowMerger(plan::Ownership owns, dataflow::RowKey key, const config::WhenAbsent& when_absent,
                     const plan::WritePlan& plan)
    : owns_(std::move(owns)),
      key_(std::move(key)),
      when_absent_(when_absent.action),
      absent_row_(plan.absent_row),
      now_fields_(plan.now_fields) {}

void RowMerger::find_new_fields(Value row, plan::Paths& found) const {
  if (owns_.kind != plan::Ownership::Kind::produced_fields) return;
  for (const auto& [name, value] : row) {
    if (!owns_.paths.contains(name) && !identity_.contains(name) && plan::can_be_owned(name)) {
      found.emplace(name);
    }
  }
}

Owned RowMerger::inserted(Value row, Value id, Date now) const {
  if (!owns_.inserts) return {};
  if (!owns_.has_fields()) return replaced({}, row, id, now);
  return dataflow::with_id_first(merged(with_identity_of(row, {}), row, now),
                                 row["_id"].present() ? row["_id"] : id);
}

Owned RowMerger::updated(Value existing, Value row, std::optional<Date> now) const {
  Owned undated = merged(existing, row, std::nullopt);
  return undated == existing || !now || now_fields_.empty() ? undated : merged(existing, row, now);
}

Owned RowMerger::vacated(Value existing) const {
  if (when_absent_ != Action::give_values) return withdrawn(existing);
  const Owned row = with_identity_of(existing, absent_row_);
  return owns_.has_fields() ? patched(existing, row, plan::kWhole, std::nullopt)
                            : updated(existing, row, std::nullopt);
}

Owned RowMerger::withdrawn(Value existing) const {
  if (when_absent_ == Action::keep) return existing;
  if (owns_.inserts && is_all_ours(existing) && holds_row(existing)) return {};
  return patched(existing, with_identity_of(existing, {}), plan::kWhole, std::nullopt);
}

bool RowMerger::can_match(Value key_values) const {
  return owns_.inserts || key_.is_id() || !has_value(key_values, Type::null);
}

bool RowMerger::holds_row(Value document) const {
  return !owns_.has_fields() || (owns_.has_bare_rows && is_all_ours(document)) ||
         patched(document, with_identity_of(document, {}), plan::kWhole, std::nullopt) != document;
}

bool RowMerger::is_all_ours(Value document) const {
  return !owns_.has_fields() || has_only_ours(document, plan::kWhole);
}

Owned RowMerger::our_part_of(Value document) const {
  if (!document.present() || !owns_.has_fields() || owns_.replaces) return document;
  std::vector<plan::Assignment> parts;
  plan::Paths ours = owns_.paths;
  ours.insert(identity_.begin(), identity_.end());
  for (const std::string& path : plan::outermost(ours)) parts.push_back({path, document.at_path(path)});
  return dataflow::with_id_first(plan::nest(parts), document["_id"]);
}

std::optional<plan::Paths> RowMerger::fields_needed() const {
  if (owns_.inserts || owns_.replaces) return std::nullopt;
  plan::Paths names = plan::top_levels_of(owns_.paths);
  names.merge(plan::top_levels_of(identity_));
  names.merge(plan::top_levels_of(plan::paths_read_by_query(owns_.filter)));
  return names.contains(plan::kWhole) ? std::nullopt : std::optional(names);
}

Owned RowMerger::scope() const {
  constexpr size_t kMostTested = 100;
  const bool only_removes =
      !owns_.inserts && when_absent_ != Action::give_values && owns_.paths.size() <= kMostTested;
  return mongo::all_of({owns_.filter, only_removes ? plan::Ownership::having_any(owns_.paths) : Owned()});
}

bool RowMerger::spells_key_otherwise(Value existing, Value row) const {
  return !key_.collation().is_simple() &&
         bson::ordered_key(key_.values_of(existing)) != bson::ordered_key(key_.values_of(row));
}

// A document that has others' fields keeps its _id and its key, since changing those takes a delete.
Owned RowMerger::merged(Value existing, Value row, std::optional<Date> now) const {
  if (owns_.inserts && spells_key_otherwise(existing, row) && is_all_ours(existing)) {
    return inserted(row, existing["_id"], now.value_or(Date()));
  }
  const Value id = row["_id"].present() && !key_.is_id() && owns_.inserts && is_all_ours(existing)
                       ? row["_id"]
                       : existing["_id"];
  if (!owns_.has_fields()) return replaced(existing, row, existing["_id"], now);
  if (owns_.replaces) return replaced(existing, bson::with(row, "_id", {}), id, now);
  if (owns_.kind == plan::Ownership::Kind::produced_fields) {
    for (const bson::Field& field : row) {
      if (plan::can_be_owned(field.name)) continue;
      throw Unmergeable(
          fmt::format("a field called `{}` cannot be set by itself. Rename it, or use whenMatched: 'replace'",
                      shortened(field.name, 60)));
    }
  }
  Owned document = patched(existing, row, plan::kWhole, now);
  return id == existing["_id"] ? document : bson::with(document, "_id", id);
}

Owned RowMerger::replaced(Value existing, Value row, Value id, std::optional<Date> now) const {
  if (now_fields_.empty() && row["_id"].present()) return row;
  bson::DocumentBuilder document;
  if (!row["_id"].present()) document.add("_id", id);
  for (const auto& [name, value] : row) {
    document.add(name, one_of(name, now_fields_) ? dated(std::string(name), existing[name], value, now)
                                                 : Owned(value));
  }
  return document.finish();
}

// Fields stay where they are, and new ones go to the end.
Owned RowMerger::patched(Value stored, Value row, const std::string& at, std::optional<Date> now) const {
  bson::DocumentBuilder document;
  for (const auto& [name, value] : stored) {
    document.add(name, plan::can_be_owned(name)
                           ? patched_field(value, row[name], plan::joined_path(at, name), now)
                           : Owned(value));
  }
  for (const auto& [name, value] : row) {
    if (!plan::can_be_owned(name) || stored[name].present()) continue;
    document.add(name, patched_field({}, value, plan::joined_path(at, name), now));
  }
  return document.finish();
}

Owned RowMerger::patched_field(Value stored, Value given, const std::string& path,
                               std::optional<Date> now) const {
  if (owns_.paths.contains(path)) return dated(path, stored, given, now);
  if (!plan::has_below(owns_.paths, path)) return stored;
  if (stored.is(Type::document)) return patched(stored, given, path, now);
  Owned fresh = patched({}, given, path, now);
  if (fresh.empty() && !given.is(Type::array)) return stored;
  if (stored.is_nullish() && !given.is(Type::array)) return fresh;
  throw Unmergeable(fmt::format(
      "`{}` is not a document there, so nothing can be set inside it without losing its value", path));
}

// A row has the year 1970 in its place.
Owned RowMerger::dated(const std::string& path, Value stored, Value given, std::optional<Date> now) const {
  if (!given.is(Type::date) || given.as_date() != Date() || !one_of(path, now_fields_)) return given;
  if (now) return *now;
  return stored.is(Type::date) ? stored : given;
}

Owned RowMerger::with_identity_of(Value document, Value values) const {
  std::vector<plan::Assignment> fields;
  for (const std::string& path : identity_) fields.push_back({path, document.at_path(path)});
  std::ranges::move(plan::flatten(values), std::back_inserter(fields));
  return dataflow::with_id_first(plan::nest(fields), document["_id"]);
}

bool RowMerger::has_only_ours(Value document, const std::string& at) const {
  for (const auto& [name, value] : document) {
    const std::string path = plan::joined_path(at, name);
    if (!plan::can_be_owned(name)) return false;
    if (owns_.paths.contains(path) || identity_.contains(path)) continue;
    const bool is_parent = plan::has_below(owns_.paths, path) || plan::has_below(identity_, path);
    if (!is_parent || !value.is(Type::document) || !has_only_ours(value, path)) return false;
  }
  return true;
}

}  // namespace viewtide::publish
