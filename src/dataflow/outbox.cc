#include "dataflow/outbox.h"

#include <fmt/core.h>

#include <set>

#include "bson/ordered_key.h"
#include "dataflow/operators/operator.h"
#include "state/layout.h"

namespace viewtide::dataflow {
namespace {

constexpr size_t kPageBytes = size_t{8} << 20U;

}  // namespace

void Row::fill_in(bson::Owned row) {
  if (row.bytes().size() > kLargestRow) flaw = "it is larger than 16 MiB";
  for (const auto& [field, value] : key_values) {
    if (!value.is(bson::Type::array)) continue;
    flaw = fmt::format("`{}` is an array, which a key cannot be", field);
    break;
  }
  if (flaw.empty()) document = std::move(row);
}

Outbox::Page Outbox::page(std::string_view after, size_t most_rows) const {
  Page page;
  size_t bytes = 0;
  const Reader complete = reader();
  state::Scan entry = queue_.scan(after);
  for (; entry.valid() && page.rows.size() < most_rows && bytes < kPageBytes; entry.next()) {
    Row& row = page.rows.emplace_back(
        Row{.key = std::string(entry.key()), .key_values = key_values_of(entry.value())});
    complete(row);
    bytes += row.document.bytes().size() + 2 * entry.value().size();
  }
  page.last = !entry.valid();
  return page;
}

void Outbox::for_each_row(const std::function<void(const Row&)>& visit) const {
  constexpr size_t kRowsAtOnce = 10'000;
  for (Page some = page("", kRowsAtOnce); !some.rows.empty();
       some = page(some.rows.back().key, kRowsAtOnce)) {
    for (const Row& row : some.rows) visit(row);
  }
}

void Outbox::add_key(bson::Value key_values) {
  queue_.push(key_.encode(key_values), queued_form(key_values));
  store_.commit_if_large();
}

void Outbox::note_document(bson::Value id, const Row& row) {
  const std::string prefix = state::prefix(state::Table::documents);
  row.document.present() ? store_.batch().put({prefix, bson::ordered_key(id)}, row.key_values.bytes())
                         : store_.batch().erase({prefix, bson::ordered_key(id)});
  store_.commit_if_large();
}

void Outbox::add_former_row_of(bson::Value id) {
  const std::string prefix = state::prefix(state::Table::documents);
  const std::string document = bson::ordered_key(id);
  const auto key_values = store_.get({prefix, document});
  if (!key_values) return;
  store_.batch().erase({prefix, document});
  add_key({bson::Type::document, *key_values});
}

void Outbox::acknowledge(const std::vector<Row>& rows, int64_t sequence) {
  note_acknowledged(sequence);
  for (const Row& row : rows) queue_.erase(row.key);
  store_.commit();
}

void Outbox::acknowledge_all(int64_t sequence, const std::vector<bson::Value>& kept) {
  note_acknowledged(sequence);
  if (kept.empty()) {
    queue_.clear();
    return note_emptied();
  }
  std::set<std::string> kept_keys;
  for (const bson::Value values : kept) kept_keys.insert(key_.encode(values));
  for (state::Scan entry = queue_.scan(); entry.valid(); entry.next()) {
    if (!kept_keys.contains(key_.encode(key_values_of(entry.value())))) queue_.erase(entry.key());
    store_.commit_if_large();
  }
  store_.commit();
}

void Outbox::note_acknowledged(int64_t sequence) {
  store_.batch().put({state::prefix(state::Table::acknowledged)}, bson::pack(bson::Owned(sequence)));
}

int64_t Outbox::acknowledged_sequence() const {
  return bson::unpack(store_.get({state::prefix(state::Table::acknowledged)}).value_or("")).as_int64();
}

}  // namespace viewtide::dataflow
