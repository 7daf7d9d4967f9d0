#include "delta/output.h"

#include <fmt/core.h>

#include <set>

#include "base/bytes.h"
#include "base/hash.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "state/layout.h"

namespace viewtide::delta {
namespace {

constexpr size_t kPageBytes = size_t{8} << 20U;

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

std::string flaw_of(const Row& row) {
  for (const auto& [field, value] : row.key_values) {
    if (value.is(bson::Type::array)) return fmt::format("`{}` is an array, which a key cannot be", field);
  }
  return row.document.bytes().size() > kLargestRow ? "it is larger than 16 MiB" : "";
}

}  // namespace

Output::Output(RowKey key, state::Store& store, size_t step)
    : key_(std::move(key)),
      store_(store),
      prefix_(state::prefix(state::Table::rows, step)),
      outbox_(store, state::prefix(state::Table::pending, step)) {}

std::string Output::contribution(const Member& member, bson::Value evaluated) const {
  const bson::Value row = evaluated["row"];
  bson::Owned values = key_.values_of(row);
  if (key_.needs_made_id(row)) values = bson::with(values, "_id", made_id(member.place()));
  return digest(row.bytes()) += values.bytes();
}

void Output::add(const Member& member, bson::Value origin_id, bson::Value evaluated,
                 std::string_view contribution) {
  const bson::Value row = evaluated["row"];
  const bson::Value values = key_values_in(contribution);
  const std::string key = RowKey::encode(values);
  std::string stored;
  append_sized(stored, bson::pack(origin_id));
  append_sized(stored, with_id_first(row, key_.needs_made_id(row) ? values["_id"] : row["_id"]).bytes());
  store_.batch().put({prefix_, key, member.place()}, stored);
  enqueue(key, values);
}

void Output::remove(const Member& member, std::string_view contribution) {
  const bson::Value values = key_values_in(contribution);
  const std::string key = RowKey::encode(values);
  store_.batch().erase({prefix_, key, member.place()});
  enqueue(key, values);
}

void Output::enqueue(std::string_view key, bson::Value key_values) { outbox_.push(key, key_values.bytes()); }

bool Output::enqueue_if_absent(bson::Value document) {
  const bson::Owned values = key_.values_of(document);
  const std::string key = RowKey::encode(values);
  if (store_.scan({prefix_, key}).valid()) return false;
  enqueue(key, values);
  store_.commit_if_large();
  return true;
}

void Output::for_each_document(const std::function<void(bson::Value)>& visit) const {
  for (state::Scan rows = store_.scan({prefix_}); rows.valid(); rows.next()) {
    visit(decode(rows.value()).document);
  }
}

Output::Page Output::outbox(std::string_view after, size_t most_rows) const {
  Page page;
  size_t bytes = 0;
  state::Scan entry = outbox_.scan(after);
  if (!entry.valid()) return page;
  state::Scan rows = store_.scan({prefix_}, entry.key());
  for (; entry.valid() && page.rows.size() < most_rows && bytes < kPageBytes; entry.next()) {
    page.rows.push_back(read_row(rows, entry.key(), {bson::Type::document, entry.value()}));
    bytes += page.rows.back().document.bytes().size() + 2 * entry.value().size();
  }
  page.last = !entry.valid();
  return page;
}

Row Output::read_row(state::Scan& rows, std::string_view key, bson::Value key_values) const {
  Row row{.key = std::string(key), .key_values = key_values};
  rows.skip_to(key);
  if (!rows.valid() || !rows.key().starts_with(key)) return row;
  const Stored stored = decode(rows.value());
  row.document = stored.document;
  row.origin_id = stored.origin_id;
  row.flaw = flaw_of(row);
  rows.next();
  if (row.flaw.empty() && rows.valid() && rows.key().starts_with(key)) {
    const bson::Value rival = decode(rows.value()).origin_id;
    row.flaw = fmt::format("another row{} has the same key. {}",
                           rival.present() ? ", from _id " + bson::to_brief_text(rival) + "," : "",
                           advice_on_duplicate(key_, key_values));
  }
  if (!row.flaw.empty()) row.document = {};
  return row;
}

void Output::acknowledge(const std::vector<Row>& rows, int64_t sequence) {
  for (const Row& row : rows) outbox_.erase(row.key);
  commit_acknowledged(sequence);
}

void Output::acknowledge_all(int64_t sequence, const std::vector<bson::Value>& kept) {
  std::set<std::string, std::less<>> kept_keys;
  for (const bson::Value values : kept) kept_keys.insert(RowKey::encode(values));
  for (state::Scan entry = outbox_.scan(); entry.valid(); entry.next()) {
    if (!kept_keys.contains(entry.key())) outbox_.erase(entry.key());
    if (store_.batch().bytes() > kPageBytes) commit_acknowledged(sequence);
  }
  if (kept.empty()) outbox_.start_next_round();
  commit_acknowledged(sequence);
}

void Output::commit_acknowledged(int64_t sequence) {
  store_.batch().put({state::prefix(state::Table::acknowledged)}, bson::pack(bson::Owned(sequence)));
  store_.commit();
}

int64_t Output::acknowledged_sequence() const {
  return bson::unpack(store_.get({state::prefix(state::Table::acknowledged)}).value_or("")).as_int64();
}

}  // namespace viewtide::delta
