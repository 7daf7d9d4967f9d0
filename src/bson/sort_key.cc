#include "bson/sort_key.h"

#include <algorithm>
#include <vector>

#include "base/bytes.h"
#include "bson/ordered_key.h"

namespace viewtide::bson {
namespace {

// How far one of the pattern's paths has come.
struct Walk {
  Value value;
  std::string_view rest;
  bool descending = false;
  bool done = false;

  // As far as the end, or an array.
  void advance() {
    while (!done && !value.is(Type::array)) {
      done = rest.empty();
      if (done) return;
      const size_t dot = rest.find('.');
      value = value.is(Type::document) ? value[rest.substr(0, dot)] : Value();
      rest = dot == std::string_view::npos ? "" : rest.substr(dot + 1);
    }
  }

  // `element` is missing for an empty array.
  void enter(Value element) {
    done = rest.empty() || !element.is(Type::document);
    value = rest.empty() || !done ? element : Value();
    if (rest.empty() && !element.present()) value = Value(Type::undefined, {});
  }
};

// Paths through one array go through it together, element by element, and the least of those keys counts.
std::string least_key(std::vector<Walk> walks) {
  for (Walk& walk : walks) walk.advance();
  const auto open = std::ranges::find(walks, false, &Walk::done);
  std::string least;
  if (open == walks.end()) {
    for (const Walk& walk : walks) {
      const size_t start = least.size();
      append_ordered_key(least, walk.value.present() ? walk.value : kNull);
      if (walk.descending) invert_from(least, start);
    }
    return least;
  }
  const auto try_element = [&](Value element) {
    std::vector<Walk> inside = walks;
    for (Walk& walk : inside) {
      if (!walk.done && walk.value.bytes().data() == open->value.bytes().data()) walk.enter(element);
    }
    if (std::string key = least_key(std::move(inside)); least.empty() || key < least) least = std::move(key);
  };
  for (const Field& element : open->value) try_element(element.value);
  if (open->value.empty()) try_element({});
  return least;
}

}  // namespace

void append_sort_key(std::string& out, Value document, Value pattern) {
  std::vector<Walk> walks;
  for (const auto& [path, direction] : pattern) walks.push_back({document, path, direction.as_double() < 0});
  out += least_key(std::move(walks));
}

}  // namespace viewtide::bson
