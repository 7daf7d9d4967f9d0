#include "dataflow/operators/join.h"

#include <algorithm>
#include <memory>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/memory.h"
#include "dataflow/join_keys.h"
#include "dataflow/join_place.h"
#include "state/lookup.h"

namespace viewtide::dataflow {
namespace {

using Gives = plan::Join::Gives;
using state::Table;

constexpr size_t kMostCachedBytes = size_t{32} << 20U;

// An entry of JoinSide::unmet.
struct Unmet {
  std::string_view key;
  std::string_view place;
  std::string_view packed_id;

  explicit Unmet(const state::Scan& entry)
      : key(entry.key().substr(0, static_cast<uint8_t>(entry.value().front()))),
        place(entry.key().substr(key.size())),
        packed_id(entry.value().substr(1)) {}
};

// Calls `visit(place, value)` for the entries under a key. Keys must not descend from one call to the next.
class KeyedScan {
 public:
  explicit KeyedScan(std::function<state::Scan()> open) : open_(std::move(open)), scan_(open_()) {}

  void for_each(std::string_view key, const auto& visit) {
    constexpr size_t kMostKept = 1000;
    if (key == key_ && kept_.size() <= kMostKept) {
      for (const auto& [place, value] : kept_) visit(place, value);
      return;
    }
    if (key == key_) scan_.emplace(open_());
    key_ = key;
    kept_.clear();
    for (scan_->skip_to(key); scan_->valid() && scan_->key().starts_with(key); scan_->next()) {
      const std::string_view place = scan_->key().substr(key.size());
      if (kept_.size() <= kMostKept) kept_.emplace_back(place, scan_->value());
      visit(place, scan_->value());
    }
  }

 private:
  std::function<state::Scan()> open_;
  std::optional<state::Scan> scan_;
  std::string key_;
  std::vector<std::pair<std::string, std::string>> kept_;
};

// As $lookup fills `as`: whatever is in the way, and not a document, is replaced by one.
bson::Owned with_path(bson::Value document, std::string_view path, bson::Value value) {
  const size_t dot = path.find('.');
  if (dot == std::string_view::npos) return bson::with(document, path, value);
  const bson::Value below = document[path.substr(0, dot)];
  const bson::Owned parent = below.is(bson::Type::document) ? bson::Owned(below) : bson::doc();
  return bson::with(document, path.substr(0, dot), with_path(parent, path.substr(dot + 1), value));
}

}  // namespace

Join::Join(const plan::Join& plan, bson::Collation collation, state::Store& store, size_t number,
           state::Queue& changed, const Failures& failures)
    : plan_(plan),
      collation_(std::move(collation)),
      store_(store),
      number_(number),
      changed_(changed),
      failures_(failures),
      left_(store, number, {Table::left_rows, Table::left_index, Table::left_unmet}),
      right_(store, number, {Table::right_rows, Table::right_index, Table::right_unmet}) {}

bool Join::gives_lone_rows() const {
  return plan_.gives == Gives::arrays || plan_.gives == Gives::pairs_or_alone;
}

// The row's digest, then its keys.
std::string Join::contribution(const Member& /*member*/, bson::Value evaluated) const {
  const bson::Value row = evaluated["row"];
  return digest(row.bytes()) + listed_keys(plan_.key ? join_keys(evaluated["key"], *plan_.key, collation_)
                                                     : std::vector{plan::binding_of(row)});
}

void Join::add(const Member& member, bson::Value evaluated, std::string_view contribution) {
  const std::string place = member.place();
  const std::string_view keys = contribution.substr(kDigestBytes);
  right_.put(place, {.keys = keys, .row = bson::with(evaluated["row"], plan::kBindingField, {})});
  right_.note_unmet(gives_pairs() ? place : "", keys, "");
}

void Join::remove(const Member& member, std::string_view contribution) {
  const std::string place = member.place();
  right_.erase(place, contribution.substr(kDigestBytes));
  right_.note_unmet(gives_pairs() ? place : "", contribution.substr(kDigestBytes), "");
}

void Join::list_compared(bson::Value evaluated, std::vector<bson::Value>& values) const {
  if (plan_.key) list_key_values(evaluated["key"], *plan_.key, values);
}

void Join::add_left(std::string_view place, const JoinSide::Entry& entry) {
  left_.put(place, entry);
  note_left(place, entry.keys, entry.packed_id);
}

void Join::remove_left(std::string_view place, std::string_view keys, std::string_view packed_id) {
  left_.erase(place, keys);
  note_left(place, keys, packed_id);
}

void Join::note_left(std::string_view place, std::string_view keys, std::string_view packed_id) {
  if (gives_lone_rows() || failures_.has_any_in_side_of(number_)) {
    changed_.push(JoinPlace{place}.bytes(), packed_id);
  }
  if (!gives_pairs()) return;
  // A build stores the left side first, and then meets each pair from the right alone.
  if (!right_is_empty_) right_is_empty_ = !right_.index().valid() && right_.unmet().empty();
  if (!*right_is_empty_) left_.note_unmet(place, keys, packed_id);
}

void Join::touch(std::string_view place, const JoinSide::Entry& entry) {
  changed_.push(JoinPlace{place}.bytes(), entry.packed_id);
  note_left(place, entry.keys, entry.packed_id);
  store_.commit_if_large();
}

void Join::touch_root(std::string_view root) {
  for (state::Scan row = left_.rows(root); row.valid(); row.next()) {
    touch(std::string(root) += row.key(), JoinSide::Entry::read(row.value()));
  }
}

void Join::touch_binding(std::string_view binding) {
  if (binding.empty()) return touch_root("");
  std::string keys;
  append_sized(keys, binding);
  for (state::Scan row = left_.index(binding); row.valid(); row.next()) {
    touch(row.key(), {.keys = keys, .packed_id = row.value()});
  }
}

// The left side goes first, since a pair whose rows have both gone is found only through the right side's
// unmet entries.
void Join::catch_up() {
  meet_right();
  left_.unmet().clear();
  meet_left();
  right_.unmet().clear();
  finish_reading();
}

void Join::meet_right() {
  KeyedScan stored([&] { return right_.index(); });
  KeyedScan unmet([&] { return right_.unmet().scan(); });
  for (state::Scan entry = left_.unmet().scan(); entry.valid(); entry.next()) {
    const Unmet left(entry);
    const auto pair = [&](std::string_view right, std::string_view /*value*/) {
      changed_.push(JoinPlace{left.place, right}.bytes(), left.packed_id);
      store_.commit_if_large();
    };
    stored.for_each(left.key, pair);
    unmet.for_each(left.key, pair);
  }
  store_.commit();
}

void Join::meet_left() {
  KeyedScan stored([&] { return left_.index(); });
  std::string last_key;
  for (state::Scan entry = right_.unmet().scan(); entry.valid(); entry.next()) {
    const Unmet right(entry);
    const bool changes_lone_rows = gives_lone_rows() && right.key != last_key;
    last_key = right.key;
    stored.for_each(right.key, [&](std::string_view left, std::string_view packed_id) {
      if (gives_pairs()) changed_.push(JoinPlace{left, right.place}.bytes(), packed_id);
      if (changes_lone_rows) changed_.push(JoinPlace{left}.bytes(), packed_id);
      store_.commit_if_large();
    });
  }
  store_.commit();
}

InnerOperator::Rows Join::rows() {
  struct Reading {
    state::Lookup left_rows;
    std::string left_place;
    std::string left_row;
    std::string read_ahead_through;
  };
  return [this,
          reading = std::make_shared<Reading>(Reading{{store_, left_.rows_prefix()}})](std::string_view key) {
    const auto [left, right] = JoinPlace::read(key);
    if (left != reading->left_place) {
      reading->left_place = left;
      reading->left_row = reading->left_rows.value(left);
    }
    if (!right.empty() && key > reading->read_ahead_through && !cache_.contains(std::string(right))) {
      reading->read_ahead_through = read_right_rows_ahead(key);
    }
    return result(key, reading->left_row);
  };
}

// Pairs are in the order of their left rows, so their right rows lie scattered. One by one, reading those
// would be most of the work where they do not fit into the cache.
std::string Join::read_right_rows_ahead(std::string_view key) const {
  constexpr int kPairsAhead = 4000;
  make_room_in_cache();
  std::string last(key);
  std::vector<std::string> places{std::string(JoinPlace::read(key).right)};
  state::Scan pair = changed_.scan(key);
  for (int count = 0; pair.valid() && count < kPairsAhead; pair.next(), ++count) {
    last = pair.key();
    std::string place(JoinPlace::read(last).right);
    if (!place.empty() && !cache_.contains(place)) places.push_back(std::move(place));
  }
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  auto rows = store_.get_some_sorted(right_.rows_prefix(), places, memory_share(kMostCachedBytes / 8));
  for (size_t i = 0; i < places.size(); ++i) {
    if (rows[i]) add_to_cache(places[i], std::move(*rows[i]));
  }
  return last;
}

bool Join::has_row(std::string_view key) const {
  return result(key, left_.get(JoinPlace::read(key).left).value_or("")).present();
}

bson::Owned Join::result(std::string_view key, std::string_view stored_left) const {
  if (stored_left.empty()) return {};
  const auto left = JoinSide::Entry::read(stored_left);
  const std::string_view place = JoinPlace::read(key).right;
  if (const std::string* error = failures_.met_by(number_, plan_.key ? "" : ByteReader(left.keys).sized())) {
    return place.empty() ? bson::with(left.row, plan::kOriginField, *error) : bson::Owned();
  }
  if (!gives_pairs()) {
    const auto read = [&] { return std::string(matches_of(left.keys).bytes()); };
    return with_path(left.row, plan_.as, {bson::Type::array, cached(std::string(left.keys), read)});
  }
  if (place.empty()) {
    bool is_alone = gives_lone_rows();
    for (ByteReader keys(left.keys); is_alone && !keys.done();) {
      is_alone = !right_.index(keys.sized()).valid();
    }
    return is_alone ? with_path(left.row, plan_.as, bson::array()) : bson::Owned();
  }
  const std::string_view stored = cached(std::string(place), [&] { return right_.get(place).value_or(""); });
  if (stored.empty()) return {};
  const auto right = JoinSide::Entry::read(stored);
  if (!left.shares_key_with(right)) return {};
  return plan_.gives == Gives::matches ? bson::with(right.row, plan::kBindingField, left.row)
                                       : with_path(left.row, plan_.as, right.row);
}

bson::Owned Join::matches_of(std::string_view keys) const {
  constexpr size_t kMostMatches =
      kLargestRow / 8;  // even an empty document takes that many bytes in an array
  std::vector<std::string> places;
  for (ByteReader each(keys); !each.done();) {
    for (state::Scan entry = right_.index(each.sized()); entry.valid() && places.size() < kMostMatches;
         entry.next()) {
      places.emplace_back(entry.key());
    }
  }
  std::ranges::sort(places);
  bool fits = places.size() < kMostMatches;
  places.erase(std::ranges::unique(places).begin(), places.end());
  bson::ArrayBuilder matches;
  size_t bytes = 0;
  for (auto place = places.begin(); fits && place != places.end(); ++place) {
    const std::string stored = right_.get(*place).value();
    const bson::Value row = JoinSide::Entry::read(stored).row;
    matches.add(row);
    fits = (bytes += row.bytes().size()) < kLargestRow;
  }
  if (!fits) throw NeedsServerJoins("the matches of one row take more than 16 MiB");
  return matches.finish();
}

std::string_view Join::cached(const std::string& key, const std::function<std::string()>& read) const {
  if (const auto known = cache_.find(key); known != cache_.end()) return known->second;
  make_room_in_cache();
  return add_to_cache(key, read());
}

void Join::make_room_in_cache() const {
  if (cached_bytes_ <= memory_share(kMostCachedBytes)) return;
  cache_.clear();
  cached_bytes_ = 0;
}

std::string_view Join::add_to_cache(const std::string& key, std::string value) const {
  constexpr size_t kBytesPerEntry = 100;
  cached_bytes_ += kBytesPerEntry + key.size() + value.size();
  return cache_[key] = std::move(value);
}

void Join::finish_reading() {
  cache_ = {};
  cached_bytes_ = 0;
}

}  // namespace viewtide::dataflow
