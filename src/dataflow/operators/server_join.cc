#include "dataflow/operators/server_join.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "state/layout.h"

namespace viewtide::dataflow {
namespace {

using bson::Type;
using bson::Value;

constexpr std::string_view kAnyKey = "anything";
static_assert(kAnyKey.size() == ServerJoin::kKeyBytes);

// Whatever a query or an expression can find at `path`, with arrays taken apart. Missing, null and [] are all
// null. So two values that match, in any of the ways that they can, have a leaf in common.
void for_each_leaf(Value value, std::string_view path, const std::function<void(Value)>& visit) {
  if (value.is(Type::array)) {
    if (value.empty()) visit(bson::kNull);
    for (const auto& [index, element] : value) {
      if (!path.empty() && element.is(Type::array)) visit(bson::kNull);
      for_each_leaf(element, path, visit);
    }
  }
  const size_t dot = path.find('.');
  const Value next = path.empty() ? Value() : value[path.substr(0, dot)];
  if (next.present()) {
    return for_each_leaf(next, dot == std::string_view::npos ? "" : path.substr(dot + 1), visit);
  }
  if (!value.is(Type::array)) visit(path.empty() && !value.is_nullish() ? value : bson::kNull);
}

std::set<std::string> keys_of(Value operands, std::string_view path, const bson::Collation& collation) {
  std::string exact;
  for (const bson::Field& operand : operands["exact"]) {
    exact += collation.ordered_key(operand.value.is_nullish() ? bson::kNull : operand.value);
  }
  std::set<std::string> keys;
  for_each_leaf(operands["any"], path, [&](Value leaf) {
    keys.insert(digest(exact + collation.ordered_key(leaf)).substr(0, ServerJoin::kKeyBytes));
  });
  return keys;
}

std::string bytes_of(size_t step) {
  std::string bytes;
  append_little_endian(bytes, static_cast<uint16_t>(step));
  return bytes;
}

}  // namespace

ServerJoin::ServerJoin(const plan::ServerJoin& plan, bson::Collation collation, state::Store& store,
                       size_t number)
    : plan_(plan),
      collation_(std::move(collation)),
      store_(store),
      probers_(state::prefix(state::Table::probers, number)),
      changed_(store, state::prefix(state::Table::pending, number)) {}

// The document's digest, then its keys.
std::string ServerJoin::contribution(const Member& /*member*/, Value evaluated) const {
  std::string contribution = digest(evaluated["row"].bytes());
  for (const std::string& key : keys_of(evaluated, plan_.foreign_path, collation_)) contribution += key;
  return contribution;
}

void ServerJoin::add(const Member& /*member*/, Value /*evaluated*/, std::string_view contribution) {
  note_changed(contribution);
}

void ServerJoin::remove(const Member& /*member*/, std::string_view contribution) {
  note_changed(contribution);
}

void ServerJoin::list_compared(Value evaluated, std::vector<Value>& values) const {
  values.push_back(evaluated["exact"]);
  for_each_leaf(evaluated["any"], plan_.foreign_path, [&](Value leaf) { values.push_back(leaf); });
}

void ServerJoin::dirty_every_row() { changed_.push(kAnyKey, ""); }

void ServerJoin::note_changed(std::string_view contribution) {
  for (size_t at = kDigestBytes; at < contribution.size(); at += kKeyBytes) {
    changed_.push(contribution.substr(at, kKeyBytes), "");
  }
}

std::set<std::string> ServerJoin::keys_probed_by(Value probe) const {
  return keys_of(probe, plan_.local_path, collation_);
}

void ServerJoin::add_prober(std::string_view key, size_t step, std::string_view origin, Value origin_id) {
  store_.batch().put({probers_, key, bytes_of(step), origin}, bson::pack(origin_id));
}

void ServerJoin::remove_prober(std::string_view key, size_t step, std::string_view origin) {
  store_.batch().erase({probers_, key, bytes_of(step), origin});
}

void ServerJoin::dirty_matching_rows(const Dirty& dirty) {
  state::Scan key = changed_.scan();
  if (!key.valid()) return;
  const auto take = [&](state::Scan& probers, std::string_view prefix) {
    for (probers.skip_to(prefix); probers.valid() && probers.key().starts_with(prefix); probers.next()) {
      dirty(load<uint16_t>(probers.key().data() + kKeyBytes),
            probers.key().substr(kKeyBytes + sizeof(uint16_t)), probers.value());
    }
  };
  bool everything = false;
  for (state::Scan probers = store_.scan({probers_}); key.valid(); key.next()) {
    everything = everything || key.key() == kAnyKey;
    take(probers, key.key());
  }
  if (everything) {
    state::Scan probers = store_.scan({probers_});
    take(probers, "");
  }
  changed_.clear();
}

}  // namespace viewtide::dataflow
