#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace viewtide::mongo {

// A stage may join such a name all the same, and finds nothing there.
inline bool can_name_a_collection(std::string_view name) {
  return !name.empty() && name.find('$') == std::string_view::npos;
}

struct Namespace {
  std::string database;
  std::string collection;

  std::string full_name() const { return database + "." + collection; }
  auto operator<=>(const Namespace&) const = default;
};

}  // namespace viewtide::mongo
