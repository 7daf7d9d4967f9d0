#include "delta/group.h"

#include <absl/container/node_hash_map.h>

#include <algorithm>

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "delta/accumulator.h"
#include "delta/spellings.h"
#include "state/layout.h"

namespace viewtide::delta {
namespace {

// Groups stay decoded between commits up to about this much memory, which spares a build most of its reads.
constexpr size_t kCacheBytes = size_t{96} << 20U;
constexpr size_t kBytesPerGroup = 160;
constexpr size_t kBytesPerAccumulator = 160;

class Group final : public InnerOperator {
 public:
  Group(const plan::Group& plan, state::Store& store, size_t step, state::Queue& changed)
      : plan_(plan),
        store_(store),
        prefix_(state::prefix(state::Table::groups, step)),
        changed_(changed),
        absent_key_(plan.lone_key_field.empty() ? bson::Owned(nullptr)
                                                : bson::doc(plan.lone_key_field, nullptr)) {}

  // The evaluated fields after the origin.
  std::string contribution(const Member& /*member*/, bson::Value evaluated) const override {
    return std::string(evaluated.begin().rest());
  }

  void add(const Member& member, bson::Value /*origin_id*/, bson::Value /*evaluated*/,
           std::string_view contribution) override {
    update(Sign::added, member, contribution);
  }

  void remove(const Member& member, std::string_view contribution) override {
    update(Sign::removed, member, contribution);
  }

  std::vector<bson::Owned> rows(std::string_view key) override {
    Entry& entry = find(std::string(key));
    State& group = entry.second;
    group.queued = false;
    if (group.spellings.empty()) return {};
    const std::string before = saved(group);
    bson::DocumentBuilder row;
    row.add("_id", bson::unpack(group.spellings.shown()));
    for (size_t i = 0; i < plan_.accumulators.size(); ++i) {
      row.add(plan_.accumulators[i].field, group.accumulators[i]->result(shelf(key, i)));
    }
    if (saved(group) != before) mark_unsaved(entry);  // an accumulator found out something worth keeping
    return {row.finish()};
  }

  bool is_full() const override { return cached_bytes_ + unflushed_bytes_ >= memory_share(kCacheBytes); }

  void flush() override {
    for (Entry* entry : unsaved_) {
      auto& [key, group] = *entry;
      group.unsaved = false;
      for (size_t i = 0; i < group.accumulators.size(); ++i) group.accumulators[i]->flush(shelf(key, i));
      if (group.spellings.empty()) {
        store_.batch().erase({prefix_, key});
        continue;
      }
      const std::string bytes = saved(group);
      store_.batch().put({prefix_, key}, bytes);
      cached_bytes_ += std::max(bytes.size(), group.counted_bytes) - group.counted_bytes;
      group.counted_bytes = std::max(bytes.size(), group.counted_bytes);
    }
    unsaved_.clear();
    unflushed_bytes_ = 0;
    if (!is_full()) return;
    cache_.clear();
    cached_bytes_ = 0;
  }

 private:
  struct State {
    Spellings spellings;
    std::vector<std::unique_ptr<Accumulator>> accumulators;
    size_t counted_bytes = 0;
    bool unsaved = false;
    bool queued = false;
  };
  using Entry = std::pair<const std::string, State>;

  static bson::Value field_of(std::string_view fields, std::string_view name) {
    for (bson::FieldIterator field(fields); field != std::default_sentinel; ++field) {
      if (field->name == name) return field->value;
    }
    return {};
  }

  void update(Sign sign, const Member& member, std::string_view fields) {
    bson::Value key = field_of(fields, "key");
    if (!key.present() || (!plan_.lone_key_field.empty() && key.empty())) key = absent_key_;
    Entry& entry = find(bson::ordered_key(key));
    State& group = entry.second;
    std::string packed = bson::pack(key);
    if (!std::exchange(group.queued, true)) changed_.push(entry.first, packed);
    group.spellings.add(std::move(packed), static_cast<int>(sign));
    for (size_t i = 0; i < plan_.accumulators.size(); ++i) {
      const plan::Accumulator& planned = plan_.accumulators[i];
      const Argument argument{
          planned.constant.present() ? bson::Value(planned.constant) : field_of(fields, planned.argument),
          planned.sort_by.present() ? field_of(fields, planned.sort_argument) : bson::Value()};
      if (planned.function == plan::Function::set || planned.function == plan::Function::set_size) {
        unflushed_bytes_ += kBytesPerAccumulator + 2 * argument.value.bytes().size();
      }
      group.accumulators[i]->update(sign, member, argument, shelf(entry.first, i));
    }
    mark_unsaved(entry);
  }

  Entry& find(const std::string& key) {
    const auto [entry, added] = cache_.try_emplace(key);
    if (!added) return *entry;
    State& group = entry->second;
    group.accumulators.reserve(plan_.accumulators.size());
    for (const plan::Accumulator& planned : plan_.accumulators) {
      group.accumulators.push_back(make_accumulator(planned));
    }
    if (const auto stored = store_.get({prefix_, entry->first})) {
      ByteReader in(*stored);
      group.spellings.load(in);
      for (const auto& accumulator : group.accumulators) accumulator->load(in);
      group.counted_bytes = stored->size();
    }
    cached_bytes_ += kBytesPerGroup + entry->first.size() + group.counted_bytes +
                     kBytesPerAccumulator * plan_.accumulators.size();
    return *entry;
  }

  void mark_unsaved(Entry& entry) {
    if (!std::exchange(entry.second.unsaved, true)) unsaved_.push_back(&entry);
  }

  static std::string saved(const State& group) {
    std::string bytes;
    bytes.reserve(kBytesPerGroup);
    group.spellings.save(bytes);
    for (const auto& accumulator : group.accumulators) accumulator->save(bytes);
    return bytes;
  }

  // Valid until the next call.
  Shelf shelf(std::string_view key, size_t accumulator) {
    (shelf_prefix_ = prefix_) += key;
    append_big_endian(shelf_prefix_, static_cast<uint32_t>(accumulator));
    return {store_, shelf_prefix_};
  }

  const plan::Group& plan_;
  state::Store& store_;
  std::string prefix_;
  state::Queue& changed_;
  bson::Owned absent_key_;
  absl::node_hash_map<std::string, State> cache_;
  size_t cached_bytes_ = 0;
  size_t unflushed_bytes_ = 0;  // of changes to sets

  std::vector<Entry*> unsaved_;
  std::string shelf_prefix_;
};

}  // namespace

std::unique_ptr<InnerOperator> make_group(const plan::Group& plan, state::Store& store, size_t step,
                                          state::Queue& changed) {
  return std::make_unique<Group>(plan, store, step, changed);
}

}  // namespace viewtide::delta
