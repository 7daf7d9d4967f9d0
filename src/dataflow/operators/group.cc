#include "dataflow/operators/group.h"

#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>

#include <algorithm>

#include "bson/builder.h"
#include "dataflow/accumulators/accumulator.h"
#include "dataflow/key_variants.h"
#include "dataflow/operators/overflow.h"
#include "state/layout.h"
#include "state/lookup.h"

namespace viewtide::dataflow {
namespace {

// Groups stay decoded between commits up to about this much memory, which spares a build most of its reads.
constexpr size_t kCacheBytes = size_t{96} << 20U;
constexpr size_t kBytesPerGroup = 160;
constexpr size_t kBytesPerAccumulator = 160;

class Group final : public InnerOperator {
 public:
  Group(const plan::Group& plan, bson::Collation collation, state::Store& store, size_t op,
        state::Queue& changed)
      : plan_(plan),
        collation_(std::move(collation)),
        store_(store),
        prefix_(state::prefix(state::Table::groups, op)),
        changed_(changed),
        overflow_(store, op),
        absent_key_(plan.lone_key_field.empty() ? bson::Owned(nullptr)
                                                : bson::doc(plan.lone_key_field, nullptr)) {
    for (const plan::Accumulator& planned : plan.accumulators) factories_.push_back(factory_for(planned));
  }

  std::string contribution(const Member& /*member*/, bson::Value evaluated) const override {
    return std::string(fields_of(evaluated));
  }

  void add(const Member& member, bson::Value /*evaluated*/, std::string_view contribution) override {
    take({Sign::added, member, contribution});
  }

  void remove(const Member& member, std::string_view contribution) override {
    take({Sign::removed, member, contribution});
  }

  void list_compared(bson::Value evaluated, std::vector<bson::Value>& values) const override {
    list_compared_in(fields_of(evaluated), values);
  }

  void expect(std::span<const std::string_view> contributions) override {
    fetch_collation_keys(contributions, std::identity());
    read_groups_of(contributions);
  }

  void expect_added(std::span<const bson::Value> evaluated) override {
    std::vector<std::string_view> contributions(evaluated.size());
    std::ranges::transform(evaluated, contributions.begin(), fields_of);
    read_groups_of(contributions);
  }

  void prefetch(std::span<const bson::Value> evaluated) const override {
    constexpr size_t kGroupsInProcessorCache = 10'000;
    if (overflow_.is_open() || cache_.size() < kGroupsInProcessorCache) return;
    std::vector<std::string> keys;
    keys.reserve(evaluated.size());
    for (const bson::Value document : evaluated) {
      cache_.prefetch(keys.emplace_back(collation_.ordered_key(key_in(fields_of(document)))));
    }
    // Each loop follows one more pointer, to what the loop before it has asked for.
    std::vector<const Accumulator*> accumulators;
    accumulators.reserve(keys.size() * plan_.accumulators.size());
    for (const std::string& key : keys) {
      const auto entry = cache_.find(key);
      if (entry == cache_.end()) continue;
      for (const auto& accumulator : entry->second.accumulators) {
        prefetch_bytes(accumulators.emplace_back(accumulator.get()), kBytesPerAccumulator / 2);
      }
    }
    for (const Accumulator* accumulator : accumulators) accumulator->prefetch();
  }

  bool is_behind() const override { return overflow_.is_open(); }

  void catch_up() override {
    overflow_.take_back([&](std::span<const Change> changes) { update_neighbours(changes); },
                        [&] { return is_full() || store_.batch().is_large(); });
  }

  Rows rows() override {
    return [this, stored = std::make_shared<state::Lookup>(store_, prefix_)](std::string_view key) {
      return row(key, *stored);
    };
  }

  bool has_row(std::string_view key) const override {
    const auto cached = cache_.find(std::string(key));
    return cached != cache_.end() ? !cached->second.variants.empty() : store_.get({prefix_, key}).has_value();
  }

  bool is_full() const override {
    // What is put off is held in buffers that double, and then once more in the batch.
    return cached_bytes_ + unflushed_bytes_ + 3 * overflow_.unflushed_bytes() >= memory_share(kCacheBytes);
  }

  void flush() override {
    const bool crowded = is_full();
    for (Entry* entry : unsaved_) {
      auto& [key, group] = *entry;
      group.unsaved = false;
      for (size_t i = 0; i < group.accumulators.size(); ++i) group.accumulators[i]->flush(range(key, i));
      if (group.variants.empty()) {
        store_.batch().erase({prefix_, key});
        continue;
      }
      const std::string bytes = saved(group);
      store_.batch().put({prefix_, key}, bytes);
      count_bytes(group, bytes.size());
    }
    unsaved_.clear();
    unflushed_bytes_ = 0;
    overflow_.flush();
    // A cache that left little room would make each commit after this one smaller.
    if (!is_full() && (!crowded || cached_bytes_ < memory_share(kCacheBytes) / 2)) return;
    // One run of changes has filled the cache by itself, so it is likely to come back to these groups.
    if (!overflow_.is_open() && std::exchange(updates_, 0) >= cache_.size()) overflow_.open(sample_of_keys());
    cache_.clear();
    cached_bytes_ = 0;
  }

 private:
  struct State {
    KeyVariants variants;
    absl::InlinedVector<std::unique_ptr<Accumulator>, 4> accumulators;
    size_t counted_bytes = 0;
    bool unsaved = false;
    bool queued = false;
  };
  using Change = Overflow::Change;
  using Entry = std::pair<const std::string, State>;

  // A contribution is the evaluated fields after the origin.
  static std::string_view fields_of(bson::Value evaluated) { return evaluated.begin().rest(); }

  static bson::Value field_of(std::string_view fields, std::string_view name) {
    for (bson::FieldIterator field(fields); field != std::default_sentinel; ++field) {
      if (field->name == name) return field->value;
    }
    return {};
  }

  bson::Value key_in(std::string_view fields) const {
    const bson::Value key = field_of(fields, "key");
    return !key.present() || (!plan_.lone_key_field.empty() && key.empty()) ? bson::Value(absent_key_) : key;
  }

  void list_compared_in(std::string_view fields, std::vector<bson::Value>& values) const {
    values.push_back(key_in(fields));
    for (const plan::Accumulator& planned : plan_.accumulators) {
      if (planned.is_collated) values.push_back(field_of(fields, planned.argument));
      if (planned.sort_by.present()) values.push_back(field_of(fields, planned.sort_argument));
    }
  }

  void fetch_collation_keys(const auto& changes, auto contribution_of) const {
    if (collation_.is_simple()) return;
    std::vector<bson::Value> values;
    for (const auto& change : changes) list_compared_in(std::invoke(contribution_of, change), values);
    collation_.expect(values);
  }

  // Much quicker than one by one.
  void read_groups_of(std::span<const std::string_view> contributions) {
    if (overflow_.is_open()) return;
    std::vector<std::string> keys;
    for (const std::string_view contribution : contributions) {
      if (std::string key = collation_.ordered_key(key_in(contribution)); !cache_.contains(key)) {
        keys.push_back(std::move(key));
      }
    }
    std::ranges::sort(keys);
    keys.erase(std::ranges::unique(keys).begin(), keys.end());
    const std::vector<std::string> stored = store_.get_sorted(prefix_, keys);
    for (size_t i = 0; i < keys.size(); ++i) admit(keys[i], stored[i]);
  }

  // A hash table's order is as good as a random one.
  std::vector<std::string> sample_of_keys() const {
    constexpr size_t kSampleSize = 4096;
    std::vector<std::string> keys;
    for (auto entry = cache_.begin(); entry != cache_.end() && keys.size() < kSampleSize; ++entry) {
      keys.push_back(entry->first);
    }
    return keys;
  }

  bson::Owned row(std::string_view key, state::Lookup& stored) {
    // Rows are read in key order and once each, so a group that is not in the cache stays out of it.
    const auto cached = cache_.find(std::string(key));
    State passing;
    if (cached == cache_.end()) decode(passing, stored.value(key));
    State& group = cached == cache_.end() ? passing : cached->second;
    group.queued = false;
    updates_ = 0;
    if (group.variants.empty()) return {};

    bson::DocumentBuilder row;
    const bson::Value shown = bson::unpack(group.variants.shown());
    const size_t first = first_accumulator_for(shown);
    if (first > 0 || !plan_.spells_key) row.add("_id", shown);
    for (size_t i = first; i < plan_.accumulators.size(); ++i) {
      const KeyRange own = range(key, i);
      if (group.accumulators[i]->prepare_result(own) && cached != cache_.end()) mark_unsaved(*cached);
      row.add(plan_.accumulators[i].field, group.accumulators[i]->result(own));
    }

    return row.finish();
  }

  void take(const Change& change) {
    key_.clear();
    collation_.append_ordered_key(key_, key_in(change.contribution));
    if (overflow_.is_open()) return overflow_.put_off(key_, change);
    ++updates_;
    const auto entry = cache_.find(key_);
    update(entry != cache_.end() ? *entry : admit(key_, store_.get({prefix_, key_}).value_or("")), change);
  }

  // For changes to groups that lie close together. They are applied in the order of their groups.
  void update_neighbours(std::span<const Change> changes) {
    fetch_collation_keys(changes, &Change::contribution);
    std::vector<std::pair<std::string, const Change*>> ordered;
    ordered.reserve(changes.size());
    for (const Change& change : changes) {
      ordered.emplace_back(collation_.ordered_key(key_in(change.contribution)), &change);
    }
    std::ranges::sort(ordered);
    state::Lookup stored(store_, prefix_);
    for (const auto& [key, change] : ordered) {
      const auto entry = cache_.find(key);
      update(entry != cache_.end() ? *entry : admit(key, stored.value(key)), *change);
    }
  }

  void update(Entry& entry, const Change& change) {
    const auto& [sign, member, fields] = change;
    State& group = entry.second;
    const bson::Value key = key_in(fields);
    packed_key_.clear();
    bson::append_packed(packed_key_, key);
    // Until it is first saved: a group keeps about one copy of its key, and two of an extreme value.
    if (group.counted_bytes == 0) count_bytes(group, 2 * fields.size());
    if (!std::exchange(group.queued, true)) changed_.push(entry.first, packed_key_);
    group.variants.add(packed_key_, static_cast<int>(sign));
    for (size_t i = first_accumulator_for(key); i < plan_.accumulators.size(); ++i) {
      const plan::Accumulator& planned = plan_.accumulators[i];
      const bson::Value value = planned.constant.present() ? bson::Value(planned.constant)
                                : planned.argument.empty() ? key
                                                           : field_of(fields, planned.argument);
      const bson::Owned comparable = planned.is_collated ? collation_.comparable(value) : bson::Owned();
      const bson::Owned sorted_by = planned.sort_by.present()
                                        ? collation_.comparable(field_of(fields, planned.sort_argument))
                                        : bson::Owned();
      const Argument argument{value, planned.is_collated ? bson::Value(comparable) : value, sorted_by};
      unflushed_bytes_ += group.accumulators[i]->bytes_held_for(argument);
      group.accumulators[i]->update(sign, member, argument, range(entry.first, i));
    }
    mark_unsaved(entry);
  }

  // A key with no string has only one spelling, and is spared the cost of finding the first.
  size_t first_accumulator_for(bson::Value key) const {
    return plan_.spells_key && !bson::has_string(key) ? 1 : 0;
  }

  Entry& admit(const std::string& key, std::string_view stored) {
    Entry& entry = *cache_.try_emplace(key).first;
    decode(entry.second, stored);
    cached_bytes_ +=
        kBytesPerGroup + key.size() + stored.size() + kBytesPerAccumulator * plan_.accumulators.size();
    return entry;
  }

  // `stored` is empty for a group that does not exist.
  void decode(State& group, std::string_view stored) const {
    for (size_t i = 0; i < factories_.size(); ++i) {
      group.accumulators.push_back(factories_[i](plan_.accumulators[i]));
    }
    if (stored.empty()) return;
    ByteReader in(stored);
    group.variants.load(in);
    for (const auto& accumulator : group.accumulators) accumulator->load(in);
    group.counted_bytes = stored.size();
  }

  void count_bytes(State& group, size_t bytes) {
    if (bytes > group.counted_bytes) cached_bytes_ += bytes - std::exchange(group.counted_bytes, bytes);
  }

  void mark_unsaved(Entry& entry) {
    if (std::exchange(entry.second.unsaved, true)) return;
    unsaved_.push_back(&entry);
    unflushed_bytes_ += entry.first.size() + entry.second.counted_bytes;
  }

  static std::string saved(const State& group) {
    std::string bytes;
    bytes.reserve(kBytesPerGroup);
    group.variants.save(bytes);
    for (const auto& accumulator : group.accumulators) accumulator->save(bytes);
    return bytes;
  }

  // Valid until the next call.
  KeyRange range(std::string_view key, size_t accumulator) {
    (range_prefix_ = prefix_) += key;
    append_big_endian(range_prefix_, static_cast<uint32_t>(accumulator));
    return {store_, range_prefix_};
  }

  const plan::Group& plan_;
  bson::Collation collation_;
  std::vector<AccumulatorFactory> factories_;
  state::Store& store_;
  std::string prefix_;
  state::Queue& changed_;
  Overflow overflow_;
  bson::Owned absent_key_;
  absl::node_hash_map<std::string, State> cache_;
  size_t cached_bytes_ = 0;
  size_t updates_ = 0;          // since rows were last read, or the cache was emptied
  size_t unflushed_bytes_ = 0;  // what the next flush will add to the batch

  std::vector<Entry*> unsaved_;
  // Reused, since allocations would be much of what a change costs.
  std::string key_;
  std::string packed_key_;
  std::string range_prefix_;
};

}  // namespace

std::unique_ptr<InnerOperator> make_group(const plan::Group& plan, bson::Collation collation,
                                          state::Store& store, size_t op, state::Queue& changed) {
  return std::make_unique<Group>(plan, std::move(collation), store, op, changed);
}

}  // namespace viewtide::dataflow
