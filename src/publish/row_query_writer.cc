#include "publish/row_query_writer.h"

#include <algorithm>

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "evaluate/batcher.h"
#include "mongo/error.h"
#include "mongo/filters.h"

namespace viewtide::publish {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

// Rows as { key, id, row }, in the order of their keys. A window's rows are the source's documents, which
// stay on the server.
Owned sorted_keys(const dataflow::RowKey& key, const plan::Plan& plan) {
  const bool are_groups =
      plan.bucket() != nullptr && plan.bucket()->grouping && plan.writes.owns().is_whole_collection();
  return array({doc("$replaceWith", doc({{"key", key_expression(key)},
                                         {"id", "$_id"},
                                         {"row", are_groups ? Owned("$$ROOT") : Owned()}})),
                doc("$sort", doc("key", 1))});
}

// Steps through what sorted_keys gives.
class KeyReader {
 public:
  explicit KeyReader(mongo::Cursor cursor) : cursor_(std::move(cursor)), entry_(cursor_.batch().begin()) {
    load();
  }

  bool valid() const { return entry_ != Value::end(); }
  const std::string& key() const { return key_; }
  Value operator[](std::string_view field) const { return entry_->value[field]; }
  void next() {
    ++entry_;
    load();
  }

 private:
  void load() {
    while (!valid() && cursor_.fetch()) entry_ = cursor_.batch().begin();
    if (valid()) key_ = dataflow::RowKey({}).encode((*this)["key"]);
  }

  mongo::Cursor cursor_;
  bson::FieldIterator entry_;
  std::string key_;
};

[[noreturn]] void refuse(const dataflow::RowKey& key, Value values, const std::string& flaw) {
  throw RowRefused({.key_values = named_key(key, values)}, flaw);
}

bool is_written(Value produced, Value existing, const std::vector<std::string>& now_fields) {
  const auto comparable = [&](Value row) {
    Owned rest = bson::with(row, "_id", {});
    for (const std::string& field : now_fields) rest = bson::with(rest, field, {});
    return rest;
  };
  const Value id = produced["_id"];
  return produced.present() && comparable(produced) == comparable(existing) &&
         (!id.present() || bson::ordered_key(id) == bson::ordered_key(existing["_id"]));
}

void check_key(const dataflow::RowKey& key, const KeyReader& row, const std::string& previous) {
  if (has_value(row["key"], bson::Type::array)) refuse(key, row["key"], "a key cannot be an array");
  if (row.key() == previous) {
    refuse(key, row["key"], "two rows have this key. Set `key` to fields that tell rows apart");
  }
}

}  // namespace

RowQueryWriter::RowQueryWriter(config::Connections& connections, const config::View& view,
                               const plan::Plan& plan, evaluate::Evaluator& evaluator,
                               Checkpointer& checkpointer, mongo::Namespace collection,
                               const RowFormat& format, control::RowCounts& counts)
    : connections_(connections),
      view_(view),
      plan_(plan),
      evaluator_(evaluator),
      checkpointer_(checkpointer),
      collection_(std::move(collection)),
      format_(format),
      counts_(counts) {}

mongo::Cursor RowQueryWriter::read(Value stages) { return read_where(format_.merger.scope(), stages); }

mongo::Cursor RowQueryWriter::read_where(Value query, Value stages) const {
  const Owned pipeline = bson::concatenated(array({query.empty() ? Owned() : doc("$match", query)}), stages);
  return {connections_.target(), collection_.database, mongo::aggregate_command(collection_, pipeline)};
}

int64_t RowQueryWriter::estimate_rows() {
  if (format_.merger.scope().empty()) return mongo::estimate_count(connections_.target(), collection_);
  return read(array({doc("$count", "rows")})).batch().first()["rows"].as_int64();
}

QueryWriter::Survey RowQueryWriter::survey(const RowQuery& query, Strays strays) {
  constexpr size_t kMostDeletes = 5000;
  const Owned keys = sorted_keys(format_.key(), plan_);
  KeyReader produced(evaluator_.over_collection(view_.source, bson::concatenated(query.source_stages, keys)));
  KeyReader existing(read(bson::concatenated(query.target_stages, keys)));

  Survey found;
  std::vector<Owned> doomed;
  Rows unproduced;
  std::string previous;
  const auto take_stray = [&] {
    ++found.impact.rows;
    const Owned key_values = named_key(format_.key(), existing["key"]);
    if (format_.merger.deletes_absent_rows()) {
      found.impact.add_deletes(key_values);
      if (strays != Strays::count) doomed.emplace_back(existing["id"]);
    } else if (!format_.merger.keeps_absent_rows() && existing.key() != previous) {
      unproduced.push_back({.key = previous = existing.key(),
                            .key_values = key_values,
                            .is_refused = strays == Strays::withdraw});
    }
    if (doomed.size() == kMostDeletes) remove(doomed);
    if (unproduced.size() == kMostDeletes) vacate(unproduced, strays, found.impact);
    existing.next();
  };
  for (; produced.valid(); produced.next()) {
    check_key(format_.key(), produced, previous);
    while (existing.valid() && existing.key() < produced.key()) take_stray();
    previous = produced.key();
    ++found.differing;
    found.null_keys = found.null_keys || has_value(produced["key"], bson::Type::null);

    if (existing.valid() && existing.key() == previous) {
      ++found.impact.rows;
      if (is_written(produced["row"], existing["row"], format_.merger.now_fields())) --found.differing;
      existing.next();
    }
  }
  while (existing.valid()) take_stray();
  remove(doomed);
  vacate(unproduced, strays, found.impact);
  return found;
}

// What becomes of such a document depends on what it has.
void RowQueryWriter::vacate(Rows& rows, Strays strays, RescanImpact& impact) {
  if (rows.empty()) return;
  checkpointer_.check_inputs();
  if (strays != Strays::count) {
    counts_.written += write(rows);
  } else {
    RowComparison comparison(connections_.target(), collection_, format_);
    comparison.compare(rows);
    for (const RowChange& change : comparison.changes()) {
      change.loses_row ? impact.add_loss(change.row->key_values, change.wanted)
                       : static_cast<void>(++impact.gains);
    }
  }
  rows.clear();
}

void RowQueryWriter::remove(std::vector<Owned>& ids) {
  if (ids.empty()) return;
  if (checkpointer_.must_lose_nothing()) block_adoption(view_, std::ssize(ids));
  checkpointer_.check_inputs();  // a dropped source gives no rows, and no error
  const std::vector<Value> all(ids.begin(), ids.end());
  for (std::span<const Value> rest = all; !rest.empty();) {
    const auto some = evaluate::first_few(rest, rest.size());
    const Owned statement = doc({{"q", mongo::equals_any("_id", some)}, {"limit", 0}});
    try {
      checkpointer_.fence().set_with(doc(), [&](const control::Send& send) {
        send(doc({{"delete", collection_.collection}, {"deletes", array({statement})}}));
      });
    } catch (const mongo::Error& error) {
      error.rethrow_as_no_fault_of_data();
    }
    counts_.deleted += static_cast<int64_t>(some.size());
    rest = rest.subspan(some.size());
  }
  ids.clear();
}

RescanImpact::FieldNames RowQueryWriter::foreign_fields(const RowQuery& query) {
  const Owned names = array({doc("$replaceWith", doc("field", doc("$objectToArray", "$$ROOT"))),
                             doc("$unwind", "$field"), doc("$group", doc("_id", "$field.k"))});
  RescanImpact::FieldNames fields;
  if (format_.merger.owns().has_fields() && !format_.merger.owns().replaces) return fields;
  read_where(format_.merger.owns().filter, bson::concatenated(query.target_stages, names))
      .for_each([&](Value name) { fields.emplace(name["_id"].as_string()); });
  evaluator_.over_collection(view_.source, bson::concatenated(query.source_stages, names))
      .for_each([&](Value name) { fields.erase(std::string(name["_id"].as_string())); });
  return fields;
}

Merge RowQueryWriter::prepare_merge(const RowQuery& query) const {
  const Owned options = bson::with(plan_.options, "readConcern", evaluator_.point().read_concern());
  return {checkpointer_.fence(), view_.source, query.source_stages, options, collection_, format_};
}

int64_t RowQueryWriter::merge(const RowQuery& query, const Survey& surveyed) {
  if (!format_.merger.owns().is_whole_collection()) return write_by_pages(query);
  try {
    prepare_merge(query).run(connections_.source());
  } catch (const ConcurrentChange&) {
    checkpointer_.fence().lease().renew();  // says so if another worker has had the view meanwhile
    throw;
  }
  if (surveyed.null_keys) {
    write_by_pages({bson::concatenated(query.source_stages,
                                       array({doc("$match", doc("$expr", has_null_key(format_.key())))}))});
  }
  return surveyed.differing;
}

std::future<void> RowQueryWriter::merge_in_background(const RowQuery& query) {
  return std::async(std::launch::async, &Merge::run, prepare_merge(query),
                    std::ref(connections_.second_source()));
}

std::optional<int64_t> RowQueryWriter::write_at_once(std::span<const RowQuery> queries) {
  constexpr size_t kMostRows = 20'000;
  constexpr size_t kMostBytes = size_t{8} << 20U;
  Rows all;
  size_t bytes = 0;
  const auto fits = [&] { return all.size() <= kMostRows && bytes <= kMostBytes; };
  for (const RowQuery& query : queries) {
    for_each_page(query, [&](Rows& rows) {
      for (dataflow::Row& row : rows) bytes += all.emplace_back(std::move(row)).document.bytes().size();
      return fits();
    });
    if (!fits()) return std::nullopt;
  }
  return write(all);
}

int64_t RowQueryWriter::write_by_pages(const RowQuery& query) {
  int64_t written = 0;
  for_each_page(query, [&](Rows& rows) {
    written += write(rows);
    return true;
  });
  return written;
}

void RowQueryWriter::make_way(const RowQuery& query) {
  for_each_page(query, [&](Rows& rows) {
    write(rows, [&](RowWrites& writes) {
      writes.drop_all_but_deletes();
      if (!writes.empty() && checkpointer_.must_lose_nothing()) block_adoption(view_, writes.deletes());
    });
    return true;
  });
}

void RowQueryWriter::for_each_page(const RowQuery& query, const std::function<bool(Rows&)>& visit) const {
  const Owned batch = doc("batchSize", 1000);
  mongo::Cursor cursor = evaluator_.over_collection(view_.source, query.source_stages, doc("cursor", batch));
  for (bool more = true; more;) {
    Rows rows;
    for (const auto& [index, row] : cursor.batch()) {
      const Owned values = format_.key().values_of(row);
      rows.push_back({.key = format_.key().encode(values),
                      .key_values = values,
                      .document = dataflow::with_id_first(row, row["_id"])});
    }
    more = visit(rows) && cursor.fetch(batch);
  }
}

int64_t RowQueryWriter::write(Rows& rows, const std::function<void(RowWrites&)>& review) try {
  mongo::Client& client = connections_.target();
  if (!unique_keys_) {
    unique_keys_.emplace(mongo::list_indexes(client, mongo::describe_collection(client, collection_)));
  }
  std::ranges::sort(rows, {}, &dataflow::Row::key);
  // A field must be on record as the view's by the time that a document has it.
  const auto along = [&] {
    const plan::Ownership& owns = checkpointer_.owns();
    return owns.has_fields() && collection_ == view_.target ? doc("contents.owns", owns.to_bson()) : doc();
  };
  const auto check = [&](RowWrites& writes) {
    if (review) review(writes);
    if (checkpointer_.must_lose_nothing()) check_adoption_loses_nothing(view_, writes);
  };
  control::RowCounts counts;
  writer_.write(rows, {.along = along, .review = check, .unique = *unique_keys_}, counts);
  counts_.deleted += counts.deleted;
  return counts.written;
} catch (const mongo::Error& error) {
  error.rethrow_as_no_fault_of_data();  // a row's own fault comes as RowRefused
}

}  // namespace viewtide::publish
