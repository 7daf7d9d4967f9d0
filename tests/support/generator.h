#pragma once

#include <initializer_list>
#include <random>
#include <string>

namespace viewtide::test {

// Makes pipelines and untidy documents in mongosh's notation, the same for a given seed. There are few ids
// and few keys, so that groups fill and empty all the time. No pipeline fails on any document.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  int below(int limit) { return static_cast<int>(random_() % static_cast<uint64_t>(limit)); }
  std::string pick(std::initializer_list<std::string_view> choices);

  std::string id();
  std::string key();
  std::string document();
  std::string change();

  // A pipeline that `bucket` can keep.
  std::string bucketed_pipeline();

  // Clears `ids_are_unique` if the stages may change or repeat an _id.
  std::string row_wise_stages(int most, bool& ids_are_unique);
  std::string group_key();

 private:
  std::string number();
  std::string field(std::string_view name);
  std::string group();

  std::mt19937_64 random_;
};

}  // namespace viewtide::test
