#include "publish/row_writes.h"

#include <algorithm>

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
  const auto pin = [&](const std::string& path) {
    const Value value = document.at_path(path);
    if (path == "_id" || value.is(bson::Type::array)) return;
    filter = bson::with(filter, path, doc("$eq", value.is_nullish() ? bson::kNull : value));
  };
  std::ranges::for_each(format.routing, pin);
  if (format.merger.owns().has_fields()) std::ranges::for_each(format.key().fields(), pin);
  return filter;
}

Owned is_unchanged(Value document) {
  return doc("$expr", doc("$eq", bson::array({"$$ROOT", bson::literal(document)})));
}

// The operators that turn one document into another, by owned paths alone.
class FieldUpdate {
 public:
  FieldUpdate(Value existing, Value wanted, const plan::Paths& owned) : owned_(owned) {
    add(existing, wanted, plan::kWhole);
  }

  Owned operators() {
    const auto unless_empty = [](const Owned& fields) { return fields.empty() ? Owned() : fields; };
    return doc({{"$set", unless_empty(set_.finish())}, {"$unset", unless_empty(unset_.finish())}});
  }

  // Missing if there is none.
  const Owned& condition() const { return condition_; }

 private:
  void add(Value existing, Value wanted, const std::string& at) {
    for (const auto& [name, value] : existing) {
      if (!wanted[name].present()) unset_.add(plan::joined_path(at, name), 1);
    }
    for (const auto& [name, value] : wanted) {
      const Value before = existing[name];
      if (before == value) continue;
      const std::string path = plan::joined_path(at, name);
      const bool is_owned = owned_.contains(path);
      // No field can be set inside a null.
      const bool replaces_null = !is_owned && before.present() && before.is_nullish();
      if (replaces_null) {
        condition_ = bson::with(condition_, path, doc("$type", bson::array({"null", "undefined"})));
      }
      is_owned || replaces_null ? static_cast<void>(set_.add(path, value)) : add(before, value, path);
    }
  }

  const plan::Paths& owned_;
  bson::DocumentBuilder set_;
  bson::DocumentBuilder unset_;
  Owned condition_;
};

}  // namespace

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

RowWrites::RowWrites(std::vector<RowChange> changes, const RowFormat& format, const UniqueKeys& unique)
    : format_(format), changes_(std::move(changes)) {
  effects_.reserve(changes_.size());
  for (RowChange& change : changes_) add(change, unique);
}

void RowWrites::add(RowChange& change, const UniqueKeys& unique) {
  effects_.push_back({change.existing, change.wanted});
  ++(change.loses_row ? counts_.deleted : counts_.written);
  if (change.row->is_refused) ++refused_rows_removed_;
  if (!change.wanted.present()) {
    ++documents_deleted_;
    return remove(change);
  }
  if (change.existing.present()) {
    if (!must_be_inserted_again(change, unique)) return update(change);
    remove(change);
  }
  insert(*change.row, std::move(change.wanted));
}

bool RowWrites::must_be_inserted_again(const RowChange& change, const UniqueKeys& unique) const {
  const auto& [row, existing, wanted, loses_row] = change;
  const auto differs = [&change](const std::string& path) {
    return change.existing.at_path(path) != change.wanted.at_path(path);
  };
  return (wanted["_id"] != existing["_id"] || std::ranges::any_of(format_.routing, differs) ||
          (owns_.has_fields() && std::ranges::any_of(format_.key().fields(), differs)) ||
          unique.differ(existing, wanted) || has_dollar_field(wanted)) &&
         owns_.inserts && format_.merger.is_all_ours(existing);
}

void RowWrites::insert(const Row& row, Owned document) {
  if (has_empty_timestamp(document)) {
    corrections_.push_back({&row, doc({{"q", filter_for(document, format_)}, {"u", replacement(document)}})});
  }
  inserts_.push_back({&row, std::move(document)});
}

void RowWrites::update(const RowChange& change) {
  const Owned filter = filter_for(change.existing, format_);
  if (!owns_.has_fields() || (owns_.replaces && change.row->document.present())) {
    return updates_.push_back(
        {change.row, doc({{"q", mongo::all_of({filter, owns_.filter})}, {"u", replacement(change.wanted)}})});
  }
  FieldUpdate fields(change.existing, change.wanted, owns_.paths);
  // Of two views that leave a document at once, the second has to see that it is the last, and delete it.
  const Owned still_shared = change.loses_row && owns_.inserts ? is_unchanged(change.existing) : Owned();
  updates_.push_back(
      {change.row, doc({{"q", mongo::all_of({filter, owns_.filter, fields.condition(), still_shared})},
                        {"u", fields.operators()}})});
}

void RowWrites::remove(const RowChange& change) {
  effects_of_deletes_.push_back({.before = change.existing});
  Owned filter = filter_for(change.existing, format_);
  if (owns_.has_fields()) filter = bson::joined(filter, is_unchanged(change.existing));
  deletes_.push_back({change.row, doc({{"q", filter}, {"limit", 1}})});
}

void RowWrites::drop_all_but_deletes() {
  updates_.clear();
  inserts_.clear();
  corrections_.clear();
  effects_ = effects_of_deletes_;
  counts_ = {.deleted = documents_deleted_};
}

void RowWrites::send(const std::string& collection, const control::Send& send) const {
  send_all(doc("delete", collection), "deletes", deletes_, send);
  send_all(doc("update", collection), "updates", updates_, send);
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
      const Owned reply = send(bson::with(command, list, statements.finish()));
      if (owns_.has_fields() && reply["n"].as_int64() != static_cast<int64_t>(count)) throw WriteRaced();
    } catch (const mongo::Error& error) {
      if (owns_.has_fields() && error.code() == mongo::code::kPathNotViable) throw WriteRaced();
      throw_if_about_a_row(error, writes.first(count));
      throw;
    }
    writes = writes.subspan(count);
  }
}

}  // namespace viewtide::publish
