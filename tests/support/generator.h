#pragma once

#include <initializer_list>
#include <random>
#include <string>

#include "base/time.h"

namespace viewtide::test {

// Makes pipelines and untidy documents in mongosh's notation, the same for a given seed. There are few ids
// and few keys, so that groups fill and empty all the time. No pipeline fails on any document.
class Generator {
 public:
  struct Themes {
    bool edges =
        false;  // documents also have `grid`, which nests arrays, and `when`, which is an awkward date
    bool clock = false;      // they have `due`, which is mostly a date near the others
    bool collation = false;  // their strings differ in case and accent
  };
  explicit Generator(uint64_t seed) : Generator(seed, Themes()) {}
  Generator(uint64_t seed, Themes themes) : random_(seed), themes_(themes) {}

  const Themes& themes() const { return themes_; }

  int below(int limit) { return static_cast<int>(random_() % static_cast<uint64_t>(limit)); }
  std::string pick(std::initializer_list<std::string_view> choices);

  // Most values of `when` are near this one.
  struct ClockChange {
    std::string_view zone;
    std::string_view at;
  };
  ClockChange clock_change() const;

  // Near that.
  Date instant();

  std::string id();
  std::string key();
  std::string document();
  std::string change();

  // Clears `ids_are_unique` if the stages may change or repeat an _id.
  std::string row_wise_stages(int most, bool& ids_are_unique);
  std::string group_key();
  std::string group(const std::string& key);

 private:
  std::string plain_id();
  std::string respelled(std::string text);
  std::string number();
  std::string field(std::string_view name);
  std::string nested(int levels);
  std::string moment();

  std::mt19937_64 random_;
  Themes themes_;
  uint64_t zone_ = themes_.edges || themes_.clock ? random_() : 0;
};

}  // namespace viewtide::test
