#include "publish/row_changes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/print.h"
#include "mongo/cursor.h"
#include "mongo/filters.h"
#include "plan/delta/steps.h"

namespace viewtide::publish {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;
using dataflow::Row;

// The server plans each branch of an $or on its own, and slows down with their number.
constexpr size_t kMostAlternatives = 200;

std::shared_ptr<const control::Rejection> rejection_of(const Row& row, const std::string& cause) {
  const bool traced = row.origin_id.present() && row.origin_id != row.key_values["_id"];
  return std::make_shared<control::Rejection>(
      control::Rejection::Kind::row, row.key_values,
      traced ? fmt::format("(from _id {}): {}", bson::to_brief_text(row.origin_id), cause) : cause);
}

Owned filter_for(std::span<const Row> rows, const dataflow::RowKey& key) {
  if (key.fields().size() == 1) {
    std::vector<Value> values;
    for (const Row& row : rows) values.push_back(row.key_values.first());
    return mongo::equals_any(key.fields()[0], values);
  }
  bson::ArrayBuilder alternatives;
  for (const Row& row : rows) {
    bson::DocumentBuilder equalities;
    for (const auto& [field, value] : row.key_values) equalities.add(field, doc("$eq", value));
    alternatives.add(equalities.finish());
  }
  return doc("$or", alternatives.finish());
}

Owned only(const plan::Paths& names, Value document) {
  bson::DocumentBuilder kept;
  for (const auto& [name, value] : document) {
    if (plan::covers(names, name)) kept.add(name, value);
  }
  return kept.finish();
}

}  // namespace

RowRefused::RowRefused(const Row& row, const std::string& cause, int code)
    : RowRefused(rejection_of(row, cause), code) {}

RowRefused::RowRefused(std::shared_ptr<const control::Rejection> rejection, int code)
    : Error(rejection->describe()), rejection_(std::move(rejection)), code_(code) {}

// Reading the shard key itself takes a right on the `config` database. It always has an index.
std::vector<std::string> routing_of(mongo::Client& client, const mongo::Deployment& deployment,
                                    const mongo::Collection& target) {
  std::vector<std::string> paths;
  if (deployment.topology != mongo::Topology::sharded || !target.exists() ||
      !mongo::is_sharded(client, target.name)) {
    return paths;
  }
  for (const Owned& index : mongo::list_indexes(client, target)) {
    for (const auto& [path, kind] : index["key"]) {
      if (path != "_id" && path.find('$') == std::string_view::npos && !one_of(path, paths)) {
        paths.emplace_back(path);
      }
    }
  }
  return paths;
}

Owned RowFormat::projection() const {
  auto names = merger.fields_needed();
  if (!names) return {};
  names->merge(plan::top_levels_of({routing.begin(), routing.end()}));
  names->merge(plan::top_levels_of(plan::paths_read_by_query(frozen.query)));
  bson::DocumentBuilder fields;
  for (const std::string& name : *names) fields.add(name, 1);
  return fields.finish();
}

bool RowComparison::compare(Rows rows, const OnDocument& on_document, size_t most_shared) {
  take_new_fields(rows);
  const dataflow::RowKey& row_key = format_.key();
  const size_t per_query = row_key.fields().size() == 1 ? rows.size() : kMostAlternatives;
  while (!rows.empty()) {
    const Rows asked = rows.first(std::min(per_query, rows.size()));
    rows = rows.subspan(asked.size());
    std::vector<bool> found(asked.size());
    mongo::Cursor cursor(
        client_, collection_.database,
        doc({{"find", collection_.collection},
             {"filter", mongo::all_of({filter_for(asked, row_key), format_.merger.owns().filter})},
             {"projection", format_.projection()},
             {"collation", row_key.collation().options()},
             {"batchSize", INT32_MAX},
             {"readConcern", doc("level", "local")}}));
    do {
      row_key.expect(bson::elements_of(cursor.batch()));
      for (const auto& [index, existing] : cursor.batch()) {
        const std::string key = row_key.encode(row_key.values_of(existing));
        const auto row = std::ranges::lower_bound(asked, key, {}, &Row::key);
        if (row == asked.end() || row->key != key) continue;  // equal only by the target's collation
        const bool is_first = !found[row - asked.begin()];
        found[row - asked.begin()] = true;
        note_document(*row, existing, is_first && format_.merger.can_match(row->key_values), on_document);
        if (shared_ > most_shared) return false;
      }
    } while (cursor.fetch());
    for (size_t i = 0; i < asked.size(); ++i) {
      if (!found[i]) note_no_document(asked[i], on_document);
    }
  }
  leave_out_frozen();
  check_owns_rows();
  return true;
}

void RowComparison::compare_with_nothing(Rows rows, const OnDocument& on_document) {
  take_new_fields(rows);
  changes_.reserve(rows.size());
  for (const Row& row : rows) note_no_document(row, on_document);
  check_owns_rows();
}

void RowComparison::take_new_fields(Rows rows) const {
  plan::Paths names;
  for (const Row& row : rows) format_.merger.find_new_fields(row.document, names);
  if (!names.empty()) format_.take_fields(names);
}

void RowComparison::note_document(const Row& row, Value existing, bool is_its_row,
                                  const OnDocument& on_document) try {
  const RowMerger& merger = format_.merger;
  const bool has_row = is_its_row && row.document.present();
  Owned wanted;
  if (has_row) {
    wanted = merger.updated(existing, row.document, format_.now);
  } else {
    wanted = row.is_refused ? merger.withdrawn(existing) : merger.vacated(existing);
  }
  if (on_document && is_its_row) on_document((wanted.present() ? Value(wanted) : existing)["_id"], row);
  if (wanted == existing) return;
  if (!merger.owns().inserts || !merger.is_all_ours(existing)) ++shared_;
  changes_.push_back({&row, existing, std::move(wanted), !has_row && merger.holds_row(existing)});
} catch (const Unmergeable& flaw) {
  throw RowRefused(row, flaw.what());
}

void RowComparison::note_no_document(const Row& row, const OnDocument& on_document) try {
  if (!row.document.present()) return;
  Owned wanted = format_.merger.inserted(
      row.document, format_.key().is_id() ? Owned() : dataflow::made_id(row.key + salt_), format_.now);
  if (!wanted.present()) return;
  if (on_document) on_document(wanted["_id"], row);
  changes_.push_back({&row, {}, std::move(wanted)});
} catch (const Unmergeable& flaw) {
  throw RowRefused(row, flaw.what());
}

void RowComparison::leave_out_frozen() {
  if (!format_.frozen.query.present()) return;
  const auto holds_row = [&](const RowChange& change) {
    return change.existing.present() && format_.merger.holds_row(change.existing);
  };
  std::vector<Value> documents;
  documents.reserve(changes_.size());
  for (const RowChange& change : changes_) {
    documents.push_back(holds_row(change) ? change.existing : change.wanted);
  }
  const std::vector<bool> is_frozen = matching(documents, format_.frozen.query);
  std::vector<RowChange> live;
  for (size_t i = 0; i < changes_.size(); ++i) {
    const bool is_history =
        holds_row(changes_[i]) || (changes_[i].row->document.present() && !format_.frozen.fills_gaps);
    is_frozen[i] && is_history ? static_cast<void>(++frozen_) : live.push_back(std::move(changes_[i]));
  }
  changes_ = std::move(live);
}

void RowComparison::check_owns_rows() const {
  const Value filter = format_.merger.owns().filter;
  if (!filter.present()) return;
  std::vector<const Row*> rows;
  std::vector<Value> documents;
  for (const RowChange& change : changes_) {
    if (!change.wanted.present() || !change.row->document.present()) continue;
    rows.push_back(change.row);
    documents.push_back(change.wanted);
  }
  const std::vector<bool> matches = matching(documents, filter);
  if (const auto outside = std::find(matches.begin(), matches.end(), false); outside != matches.end()) {
    throw RowRefused(*rows[outside - matches.begin()],
                     fmt::format("it does not match `owns_rows`, {}, so it would not be the view's",
                                 bson::to_brief_text(filter)));
  }
}

// Only the server knows what a query matches.
std::vector<bool> RowComparison::matching(const std::vector<Value>& documents, Value query) const {
  constexpr size_t kMostBytes = size_t{4} << 20U;
  const std::string place(plan::kOriginField);
  const plan::Paths needed = plan::top_levels_of(plan::paths_read_by_query(query));
  std::vector<bool> matches(documents.size());
  for (size_t next = 0; next < documents.size();) {
    bson::ArrayBuilder some;
    for (; next < documents.size() && some.bytes() < kMostBytes; ++next) {
      some.add(bson::with(only(needed, documents[next]), place, static_cast<int64_t>(next)));
    }
    const Owned pipeline = bson::array({doc("$documents", bson::literal(some.finish())), doc("$match", query),
                                        doc("$project", doc(place, 1))});
    mongo::Cursor(client_, collection_.database,
                  mongo::aggregate_command({collection_.database, ""}, pipeline))
        .for_each([&](Value match) { matches.at(match[place].as_int64()) = true; });
  }
  return matches;
}

}  // namespace viewtide::publish
