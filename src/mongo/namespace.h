#pragma once

#include <compare>
#include <string>

namespace viewtide::mongo {

struct Namespace {
  std::string database;
  std::string collection;

  std::string full_name() const { return database + "." + collection; }
  auto operator<=>(const Namespace&) const = default;
};

}  // namespace viewtide::mongo
