#include "publish/row_writes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "mongo/cursor.h"
#include "mongo/filters.h"

namespace viewtide::publish {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;
using dataflow::Row;

constexpr size_t kCommandBytes = size_t{8} << 20U;
constexpr size_t kMostStatements = 50'000;
constexpr int kMostNesting = 180;  // that the server stores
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

// The row as a document of the target: with `id` if it has none, and with its $$NOW fields from `now_of`.
template <typename NowOf>
Owned completed(const Row& row, Value id, const RowFormat& format, NowOf now_of) {
  if (format.now_fields.empty() && row.document["_id"].present()) return row.document;
  bson::DocumentBuilder document;
  if (!row.document["_id"].present()) document.add("_id", id);
  for (const auto& [name, value] : row.document) {
    document.add(name, one_of(name, format.now_fields) ? now_of(name) : Owned(value));
  }
  return document.finish();
}

Owned completed_now(const Row& row, Value id, const RowFormat& format) {
  return completed(row, id, format, [&](std::string_view /*now_field*/) { return Owned(format.now); });
}

// The server inserts such a document, but would read it as an update's operators.
bool has_dollar_field(Value document) {
  for (const bson::Field& field : document) {
    if (field.name.starts_with('$')) return true;
  }
  return false;
}

// The server puts the current time in its place, in all but a pipeline's update.
bool has_empty_timestamp(Value document) {
  for (const bson::Field& field : document) {
    if (field.value.is(bson::Type::timestamp) && field.value.as_timestamp() == bson::Timestamp{}) return true;
  }
  return false;
}

Owned replacement(const Owned& document) {
  return has_empty_timestamp(document) ? bson::array({doc("$replaceWith", bson::literal(document))})
                                       : document;
}

Owned filter_for(Value document, const RowFormat& format) {
  Owned filter = mongo::equals("_id", document["_id"]);
  for (const std::string& path : format.routing) {
    const Value value = document.at_path(path);
    if (!value.is(bson::Type::array)) {
      filter = bson::with(filter, path, doc("$eq", value.present() ? Owned(value) : nullptr));
    }
  }
  return filter;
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

UniqueKeys::UniqueKeys(const std::vector<Owned>& indexes) {
  for (const Owned& index : indexes) {
    if (!index["unique"].is_truthy()) continue;
    partial_ = partial_ || index["partialFilterExpression"].present();
    for (const bson::Field& field : index["key"]) paths_.emplace_back(field.name);
  }
}

bool UniqueKeys::differ(Value before, Value after) const {
  return partial_ || std::ranges::any_of(paths_, [&](const std::string& path) {
           return before.at_path(path) != after.at_path(path);
         });
}

RowWrites RowWrites::inserting(std::span<const Row> rows, const RowFormat& format) {
  RowWrites writes(format);
  for (const Row& row : rows) writes.insert(row);
  return writes;
}

RowWrites RowWrites::differing(mongo::Client& client, const mongo::Namespace& target,
                               std::span<const Row> rows, const RowFormat& format, const UniqueKeys& unique) {
  RowWrites writes(format);
  const size_t per_query = format.key.fields().size() == 1 ? rows.size() : kMostAlternatives;
  while (!rows.empty()) {
    const auto asked = rows.first(std::min(per_query, rows.size()));
    rows = rows.subspan(asked.size());
    std::vector<bool> found(asked.size());
    const Owned query = doc({{"find", target.collection},
                             {"filter", filter_for(asked, format.key)},
                             {"batchSize", INT32_MAX},
                             {"readConcern", doc("level", "local")}});
    mongo::Cursor(client, target.database, query).for_each([&](Value existing) {
      const std::string key = dataflow::RowKey::encode(format.key.values_of(existing));
      const auto row = std::ranges::lower_bound(asked, key, {}, &Row::key);
      if (row == asked.end() || row->key != key) return;  // equal only by the target's collation
      const bool first = !found[row - asked.begin()];
      found[row - asked.begin()] = true;
      if (first && row->document.present()) return writes.reconcile(*row, existing, unique);
      writes.remove(*row, existing);
      ++writes.rows_deleted_;
    });
    for (size_t i = 0; i < asked.size(); ++i) {
      if (!found[i]) writes.insert(asked[i]);
    }
  }
  return writes;
}

void RowWrites::insert(const Row& row) {
  if (!row.document.present()) return;
  insert_as(row, completed_now(row, format_.key.is_id() ? Owned() : dataflow::made_id(row.key), format_));
}

void RowWrites::insert_as(const Row& row, Owned document) {
  if (has_empty_timestamp(document)) {
    corrections_.push_back({&row, doc({{"q", filter_for(document, format_)}, {"u", replacement(document)}})});
  }
  inserts_.push_back({&row, std::move(document)});
}

void RowWrites::reconcile(const Row& row, Value existing, const UniqueKeys& unique) {
  const auto old_value = [&](std::string_view now_field) {
    return existing[now_field].is(bson::Type::date) ? Owned(existing[now_field]) : Owned(format_.now);
  };
  if (completed(row, existing["_id"], format_, old_value) == existing) return;
  Owned document = completed_now(row, existing["_id"], format_);
  const bool moves = std::ranges::any_of(format_.routing, [&](const std::string& path) {
    return existing.at_path(path) != document.at_path(path);
  });
  if (document["_id"] == existing["_id"] && !moves && !unique.differ(existing, document) &&
      !has_dollar_field(document)) {
    replaces_.push_back({&row, doc({{"q", filter_for(existing, format_)}, {"u", replacement(document)}})});
    return;
  }
  remove(row, existing);
  insert_as(row, std::move(document));
}

void RowWrites::remove(const Row& row, Value existing) {
  deletes_.push_back({&row, doc({{"q", filter_for(existing, format_)}, {"limit", 1}})});
}

void RowWrites::drop_all_but_deletes() {
  replaces_.clear();
  inserts_.clear();
  corrections_.clear();
}

void RowWrites::send(const std::string& collection, const control::Send& send) const {
  send_all(doc("delete", collection), "deletes", deletes_, send);
  send_all(doc("update", collection), "updates", replaces_, send);
  send_all(doc("insert", collection), "documents", inserts_, send);
  send_all(doc("update", collection), "updates", corrections_, send);
}

void RowWrites::throw_if_about_a_row(const mongo::Error& error, std::span<const Write> sent) const {
  if (error.fault() != mongo::Fault::rejected) return;
  if (const auto index = error.write_index(); index && error.is_about_a_written_document()) {
    const bool duplicate = error.code() == mongo::code::kDuplicateKey;
    throw RowRefused(*sent[*index].row, (duplicate ? format_.advice_on_duplicates : "") + error.what(),
                     error.code());
  }
  // A row that is nested far too deeply fails the whole command.
  for (const Write& write : sent) {
    if (bson::nesting_of(write.row->document) > kMostNesting) throw RowRefused(*write.row, error.what());
  }
}

void RowWrites::send_all(Value command, std::string_view list, std::span<const Write> writes,
                         const control::Send& send) const {
  while (!writes.empty()) {
    bson::ArrayBuilder statements;
    for (const Write& write : writes.first(std::min(writes.size(), kMostStatements))) {
      if (statements.count() > 0 && statements.bytes() + write.statement.bytes().size() > kCommandBytes) {
        break;
      }
      statements.add(write.statement);
    }
    const size_t count = statements.count();
    try {
      send(bson::with(command, list, statements.finish()));
    } catch (const mongo::Error& error) {
      throw_if_about_a_row(error, writes.first(count));
      throw;
    }
    writes = writes.subspan(count);
  }
}

}  // namespace viewtide::publish
