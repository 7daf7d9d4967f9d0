#include "dataflow/operators/output.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "base/bytes.h"
#include "base/hash.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/print.h"
#include "state/layout.h"

namespace viewtide::dataflow {
namespace {

// A contribution is the row's digest, then its key's values.
bson::Value key_values_in(std::string_view contribution) {
  return {bson::Type::document, contribution.substr(kDigestBytes)};
}

struct Stored {
  bson::Value origin_id;
  bson::Value document;
};

Stored decode(std::string_view bytes) {
  ByteReader in(bytes);
  return {.origin_id = bson::unpack(in.sized()), .document = bson::Value(bson::Type::document, in.sized())};
}

std::string advice_on_duplicate(const RowKey& key, bson::Value values) {
  if (key.is_id()) {
    return "Each row needs an _id of its own, or none: end the pipeline with { $unset: '_id' }";
  }
  for (const auto& [field, value] : values) {
    if (value.is_nullish()) return fmt::format("Neither has `{}`; check its spelling in `key`", field);
  }
  return "Set `key` to fields that tell rows apart";
}

void fill_in(Row& row, std::string_view bytes) {
  const Stored stored = decode(bytes);
  row.origin_id = stored.origin_id;
  row.fill_in(stored.document);
}

}  // namespace

Output::Output(RowKey key, state::Store& store, size_t number, state::Queue& changed)
    : Outbox(std::move(key), store, changed),
      store_(store),
      prefix_(state::prefix(state::Table::rows, number)),
      changed_(changed) {
  if (changed.empty()) recent_.start();
}

std::string Output::contribution(const Member& member, bson::Value evaluated) const {
  const bson::Value row = evaluated["row"];
  bson::Owned values = row_key().values_of(row);
  if (row_key().needs_made_id(row)) values = bson::with(values, "_id", made_ids_.at(member.place()));
  return digest(row.bytes()) += values.bytes();
}

void Output::add(const Member& member, bson::Value evaluated, std::string_view contribution) {
  const bson::Value row = evaluated["row"];
  const bson::Value values = key_values_in(contribution);
  put_row(member.place(), values, member.origin_id,
          with_id_first(row, row_key().needs_made_id(row) ? values["_id"] : row["_id"]));
}

void Output::put_row(std::string_view place, bson::Value key_values, bson::Value origin_id, bson::Value row) {
  const std::string key = row_key().encode(key_values);
  std::string stored;
  append_sized(stored, bson::pack(origin_id));
  append_sized(stored, row.bytes());
  store_.batch().put({prefix_, key, place}, stored);
  recent_.note_added(key, stored);
  changed_.push(key, key_values.bytes());
}

void Output::remove(const Member& member, std::string_view contribution) {
  bson::Owned values = key_values_in(contribution);
  // The row may have inherited another _id since.
  if (values["_id"].is(bson::Type::object_id) && values["_id"] == made_id(member.place())) {
    values = bson::with(values, "_id", made_ids_.at(member.place()));
  }
  const std::string key = row_key().encode(values);
  store_.batch().erase({prefix_, key, member.place()});
  recent_.note_removed(key);
  changed_.push(key, values.bytes());
}

void Output::list_compared(bson::Value evaluated, std::vector<bson::Value>& values) const {
  if (row_key().collation().is_simple()) return;
  for (const std::string& field : row_key().fields()) values.push_back(evaluated["row"].at_path(field));
}

void Output::expect(std::span<const std::string_view> contributions) {
  if (row_key().collation().is_simple()) return;
  std::vector<bson::Value> keys(contributions.size());
  std::ranges::transform(contributions, keys.begin(), key_values_in);
  row_key().collation().expect(keys);
}

void Output::add_every_row() {
  for (state::Scan row = store_.scan({prefix_}); row.valid(); row.next()) {
    add_key(row_key().values_of(decode(row.value()).document));
  }
}

void Output::inherit_ids(const Documents& target, std::span<const std::string> ignored) {
  if (!row_key().is_id()) return;
  const auto content_of = [&](bson::Value document) {
    bson::Owned rest = bson::with(document, "_id", {});
    for (const std::string& field : ignored) rest = bson::with(rest, field, {});
    return digest(rest.bytes());
  };
  const std::string observed = state::prefix(state::Table::observed);
  made_ids_.clear_pairing();
  target([&](bson::Value document) {
    if (!document["_id"].is(bson::Type::object_id)) return;
    const std::string key = row_key().encode(row_key().values_of(document));
    has_row(key) ? store_.batch().put({observed, key}, "")
                 : made_ids_.offer(content_of(document), document["_id"]);
    store_.commit_if_large();
  });
  store_.commit();
  const size_t key_size = bson::ordered_key(made_id("")).size();
  for (state::Scan entry = store_.scan({prefix_}); entry.valid(); entry.next()) {
    const bson::Value row = decode(entry.value()).document;
    if (!row["_id"].is(bson::Type::object_id)) continue;
    const std::string_view place = entry.key().substr(key_size);
    if (row["_id"] == made_id(place) && !store_.get({observed, entry.key().substr(0, key_size)})) {
      made_ids_.seek(content_of(row), place);
    }
    store_.commit_if_large();
  }
  made_ids_.pair_up([&](std::string_view place, bson::Value made, bson::Value inherited) {
    move_row(place, made, inherited);
  });
  made_ids_.clear_pairing();
}

void Output::move_row(std::string_view place, bson::Value from_id, bson::Value to_id) {
  const std::string from = bson::ordered_key(from_id);
  const std::string bytes = store_.get({prefix_, from, place}).value();
  const Stored stored = decode(bytes);
  store_.batch().erase({prefix_, from, place});
  recent_.note_removed(from);
  changed_.erase(from);
  put_row(place, bson::doc("_id", to_id), stored.origin_id, bson::with(stored.document, "_id", to_id));
}

Outbox::Reader Output::reader() const {
  return [this, rows = std::make_shared<state::Scan>(store_.scan({prefix_}))](Row& row) {
    complete(row, *rows);
  };
}

void Output::complete(Row& row, state::Scan& rows) const {
  const std::string& key = row.key;
  if (const auto known = recent_.find(key)) {
    if (!known->empty()) fill_in(row, *known);
    return;
  }
  rows.skip_to(key);
  if (!rows.valid() || !rows.key().starts_with(key)) return;
  fill_in(row, rows.value());
  rows.next();
  if (row.flaw.empty() && rows.valid() && rows.key().starts_with(key)) {
    const bson::Value rival = decode(rows.value()).origin_id;
    row.flaw = fmt::format("another row{} has the same key. {}",
                           rival.present() ? ", from _id " + bson::to_brief_text(rival) + "," : "",
                           advice_on_duplicate(row_key(), row.key_values));
    row.document = {};
  }
}

}  // namespace viewtide::dataflow
