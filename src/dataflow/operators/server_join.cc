#include "dataflow/operators/server_join.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "state/layout.h"

namespace viewtide::dataflow {
namespace {

using bson::Type;
using bson::Value;

constexpr std::string_view kAnyKey = "anything";
// $graphLookup takes a regular expression as a pattern, which any document may match.
constexpr std::string_view kPatternKey = "patterns";
static_assert(kAnyKey.size() == ServerJoin::kKeyBytes && kPatternKey.size() == ServerJoin::kKeyBytes);

// The values of a range are cut to one length. Their last byte is set if values that differ may share it.
constexpr size_t kValueBytes = 24;

std::string range_of(Value operands, const bson::Collation& collation) {
  std::string values;
  for (const auto& [index, value] : operands["range"]) {
    std::string key = collation.ordered_key(value.is_nullish() ? bson::kNull : value);
    const bool is_vague = value.is_nullish() || key.size() >= kValueBytes;
    key.resize(kValueBytes - 1);
    (values += key) += static_cast<char>(is_vague);
  }
  return values;
}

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
  const std::string range = range_of(operands, collation);
  std::set<std::string> keys;
  for_each_leaf(operands["any"], path, [&](Value leaf) {
    keys.insert(digest(exact + collation.ordered_key(leaf)).substr(0, ServerJoin::kKeyBytes) + range);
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
      probe_bytes_(kKeyBytes),
      store_(store),
      probers_(state::prefix(state::Table::probers, number)),
      changed_(store, state::prefix(state::Table::pending, number)) {
  for (const auto& bound : plan.bounds) {
    probe_bytes_ = std::max(probe_bytes_, kKeyBytes + (bound.operand + 1) * kValueBytes);
  }
}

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
  values.insert(values.end(), {evaluated["exact"], evaluated["range"]});
  for_each_leaf(evaluated["any"], plan_.foreign_path, [&](Value leaf) { values.push_back(leaf); });
}

void ServerJoin::dirty_every_row() { changed_.push(kAnyKey, ""); }

void ServerJoin::note_changed(std::string_view contribution) {
  const size_t length = kKeyBytes + plan_.bounds.size() * kValueBytes;
  for (size_t at = kDigestBytes; at < contribution.size(); at += length) {
    changed_.push(contribution.substr(at, length), "");
  }
}

std::set<std::string> ServerJoin::keys_probed_by(Value probe) const {
  std::set<std::string> keys = keys_of(probe, plan_.local_path, collation_);
  for_each_leaf(probe["any"], plan_.local_path, [&](Value leaf) {
    if (leaf.is(Type::regex)) keys.insert(std::string(kPatternKey) + range_of(probe, collation_));
  });
  return keys;
}

void ServerJoin::add_prober(std::string_view key, size_t step, std::string_view origin, Value origin_id) {
  store_.batch().put({probers_, key, bytes_of(step), origin}, bson::pack(origin_id));
}

void ServerJoin::remove_prober(std::string_view key, size_t step, std::string_view origin) {
  store_.batch().erase({probers_, key, bytes_of(step), origin});
}

bool ServerJoin::is_within_bounds(std::string_view operands, std::string_view limits) const {
  for (size_t i = 0; i * kValueBytes < limits.size(); ++i) {
    const auto [operand, is_upper, is_strict] = plan_.bounds[i];
    const std::string_view value = operands.substr(operand * kValueBytes, kValueBytes);
    const int order = value.compare(limits.substr(i * kValueBytes, kValueBytes));
    if (order == 0 ? is_strict && value.back() == 0 : (order < 0) != is_upper) return false;
  }
  return true;
}

// Probers are in the order of their first operand, so its bounds tell where to start and stop.
void ServerJoin::dirty_probers(state::Scan& probers, std::string_view key, std::string_view limits,
                               const Dirty& dirty) const {
  std::string_view least;
  std::optional<std::string_view> most;
  for (size_t i = 0; i * kValueBytes < limits.size(); ++i) {
    const std::string_view limit = limits.substr(i * kValueBytes, kValueBytes);
    if (plan_.bounds[i].operand != 0) continue;
    if (plan_.bounds[i].is_upper) {
      most = limit;
    } else {
      least = limit;
    }
  }
  for (probers.skip_to(std::string(key) += least); probers.valid() && probers.key().starts_with(key);
       probers.next()) {
    const std::string_view operands = probers.key().substr(kKeyBytes);
    if (most && operands.substr(0, kValueBytes) > *most) return;
    if (!is_within_bounds(operands, limits)) continue;
    dirty(load<uint16_t>(probers.key().data() + probe_bytes_),
          probers.key().substr(probe_bytes_ + sizeof(uint16_t)), probers.value());
  }
}

void ServerJoin::dirty_matching_rows(const Dirty& dirty) {
  state::Scan changed = changed_.scan();
  if (!changed.valid()) return;
  // Past this many ranges under one key, one pass over all its probers is cheaper than a pass for each.
  constexpr size_t kMostRanges = 1000;
  std::string last_key;
  size_t ranges = 0;
  bool everything = false;
  for (std::optional<state::Scan> probers = store_.scan({probers_}); changed.valid(); changed.next()) {
    const std::string_view key = changed.key().substr(0, kKeyBytes);
    ranges = key == last_key ? ranges + 1 : 0;
    last_key = key;
    everything = everything || key == kAnyKey;
    if (ranges > kMostRanges) continue;
    if (ranges > 0) probers.emplace(store_.scan({probers_}));
    dirty_probers(*probers, key, ranges < kMostRanges ? changed.key().substr(kKeyBytes) : "", dirty);
  }
  state::Scan probers = store_.scan({probers_});
  dirty_probers(probers, everything ? "" : kPatternKey, "", dirty);
  changed_.clear();
}

}  // namespace viewtide::dataflow
