#include <map>
#include <utility>

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "dataflow/accumulators/accumulator.h"
#include "dataflow/key_variants.h"

namespace viewtide::dataflow {
namespace {

KeyVariants variants_in(std::string_view stored) {
  KeyVariants variants;
  ByteReader in(stored);
  variants.load(in);
  return variants;
}

// $addToSet, and the size of one that is only counted.
// Rule: the key range counts the members that have each value, and a value is in the set while it has any.
// Cost: one read and one write per changed value. The set is then read whole; its size is not, so it has no
// limit.
class Set final : public Accumulator {
 public:
  explicit Set(const plan::Accumulator& plan) : counted_(plan.only_counted) {}

  void update(Sign sign, const Member& /*member*/, Argument argument, KeyRange /*range*/) override {
    if (!argument.value.present()) return;
    changes_[bson::ordered_key(argument.comparable)].add(counted_ ? "" : bson::pack(argument.value),
                                                         static_cast<int>(sign));
  }

  size_t bytes_held_for(Argument argument) const override {
    constexpr size_t kBytesPerChange = 160;
    return kBytesPerChange + 2 * argument.value.bytes().size();
  }

  void flush(KeyRange range) override {
    const bool was_empty = size_ == 0;
    for (auto& [value, variants] : std::exchange(changes_, {})) {
      if (variants.empty()) continue;
      if (const auto stored = was_empty ? std::nullopt : range.store.get({range.prefix, value})) {
        variants.add(variants_in(*stored));
        --size_;
      }
      if (variants.empty()) {
        range.store.batch().erase({range.prefix, value});
        continue;
      }
      std::string bytes;
      variants.save(bytes);
      range.store.batch().put({range.prefix, value}, bytes);
      ++size_;
    }
  }

  bson::Owned result(KeyRange range) const override {
    if (counted_) return bson::narrowest_integer(size_);
    return read_range(range, size_, [](std::string_view stored) {
      return bson::Owned(bson::unpack(variants_in(stored).shown()));
    });
  }

  void save(std::string& out) const override { append_little_endian(out, size_); }
  void load(ByteReader& in) override { size_ = in.number<int64_t>(); }

 private:
  bool counted_;
  int64_t size_ = 0;
  std::map<std::string, KeyVariants>
      changes_;  // since the last flush; the store cannot show them before a commit
};

// $addToSet under a collation, where it shows each value as the first member that has it spells it.
// Rule: the key range has an entry for each member, by value and then by place.
// Cost: one write per change, and one seek for each value in the set.
class SpelledSet final : public Accumulator {
 public:
  void update(Sign sign, const Member& member, Argument argument, KeyRange range) override {
    if (!argument.value.present()) return;
    const std::string value = bson::ordered_key(argument.comparable);
    std::string stored;
    append_little_endian(stored, static_cast<uint32_t>(value.size()));
    const std::string key = value + '\0' + member.place();
    sign == Sign::added ? range.store.batch().put({range.prefix, key}, stored + bson::pack(argument.value))
                        : range.store.batch().erase({range.prefix, key});
  }

  bson::Owned result(KeyRange range) const override {
    bson::ArrayBuilder values;
    for (state::Scan entry = range.store.scan({range.prefix});
         entry.valid() && values.bytes() <= kLargestRow;) {
      values.add(bson::unpack(entry.value().substr(sizeof(uint32_t))));
      entry.skip_to(std::string(entry.key().substr(0, load_size(entry.value()))) + '\1');
    }
    return values.finish();
  }

  void save(std::string& /*out*/) const override {}
  void load(ByteReader& /*in*/) override {}

 private:
  static size_t load_size(std::string_view stored) { return ByteReader(stored).number<uint32_t>(); }
};

}  // namespace

std::unique_ptr<Accumulator> make_set(const plan::Accumulator& plan) {
  if (plan.is_collated && !plan.only_counted) return std::make_unique<SpelledSet>();
  return std::make_unique<Set>(plan);
}

}  // namespace viewtide::dataflow
