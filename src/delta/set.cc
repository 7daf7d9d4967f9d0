#include <map>
#include <utility>

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "delta/accumulator.h"
#include "delta/spellings.h"

namespace viewtide::delta {
namespace {

Spellings spellings_in(std::string_view stored) {
  Spellings spellings;
  ByteReader in(stored);
  spellings.load(in);
  return spellings;
}

// $addToSet, and the size of one that is only counted.
// Rule: the shelf counts the members that have each value, and a value is in the set while it has any.
// Cost: one read and one write per changed value. The set is then read whole; its size is not, so it has no
// limit.
class Set final : public Accumulator {
 public:
  explicit Set(plan::Function function) : counted_(function == plan::Function::set_size) {}

  void update(Sign sign, const Member& /*member*/, Argument argument, Shelf /*shelf*/) override {
    if (!argument.value.present()) return;
    changes_[bson::ordered_key(argument.value)].add(counted_ ? "" : bson::pack(argument.value),
                                                    static_cast<int>(sign));
  }

  void flush(Shelf shelf) override {
    const bool was_empty = size_ == 0;
    for (auto& [value, spellings] : std::exchange(changes_, {})) {
      if (spellings.empty()) continue;
      if (const auto stored = was_empty ? std::nullopt : shelf.store.get({shelf.prefix, value})) {
        spellings.add(spellings_in(*stored));
        --size_;
      }
      if (spellings.empty()) {
        shelf.store.batch().erase({shelf.prefix, value});
        continue;
      }
      std::string bytes;
      spellings.save(bytes);
      shelf.store.batch().put({shelf.prefix, value}, bytes);
      ++size_;
    }
  }

  bson::Owned result(Shelf shelf) const override {
    if (counted_) return bson::narrowest_integer(size_);
    return read_shelf(shelf, size_, [](std::string_view stored) {
      return bson::Owned(bson::unpack(spellings_in(stored).shown()));
    });
  }

  void save(std::string& out) const override { append_little_endian(out, size_); }
  void load(ByteReader& in) override { size_ = in.number<int64_t>(); }

 private:
  bool counted_;
  int64_t size_ = 0;
  std::map<std::string, Spellings>
      changes_;  // since the last flush; the store cannot show them before a commit
};

}  // namespace

std::unique_ptr<Accumulator> make_set(plan::Function function) { return std::make_unique<Set>(function); }

}  // namespace viewtide::delta
