#include "plan/paths.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include "base/text.h"
#include "plan/stage.h"

namespace viewtide::plan {
namespace {

// The paths below one are next to each other, since '/' is the byte after '.'.
struct Below {
  Below(const Paths& paths, std::string_view path)
      : first(path.empty() ? paths.upper_bound(kWhole) : paths.lower_bound(std::string(path) + '.')),
        last(path.empty() ? paths.end() : paths.lower_bound(std::string(path) + '/')) {}

  Paths::const_iterator begin() const { return first; }
  Paths::const_iterator end() const { return last; }

  Paths::const_iterator first;
  Paths::const_iterator last;
};

void flatten_into(bson::Value fields, std::string_view at, std::vector<Assignment>& flat) {
  for (const auto& [name, value] : fields) {
    if (value.is(bson::Type::document) && !value.empty() && !value.first_name().starts_with('$')) {
      flatten_into(value, joined_path(at, name), flat);
    } else {
      flat.push_back({joined_path(at, name), value});
    }
  }
}

}  // namespace

bool covers(const Paths& paths, std::string_view path) {
  for (size_t end = 0; end != std::string_view::npos; end = path.find('.', end + 1)) {
    if (paths.contains(path.substr(0, end))) return true;
  }
  return paths.contains(path);
}

bool has_below(const Paths& paths, std::string_view path) {
  const Below inner(paths, path);
  return inner.begin() != inner.end();
}

bool is_touched(const Paths& paths, std::string_view updated) {
  if (!has_position(updated)) return overlaps(paths, updated);
  // The readings of the parts so far that lead toward one of the paths.
  Paths readings{kWhole};
  for (const auto part : std::views::split(updated, '.')) {
    const std::string name(part.begin(), part.end());
    Paths longer = has_position("array." + name) ? readings : Paths();
    for (const std::string& reading : readings) {
      std::string path = joined_path(reading, name);
      if (covers(paths, path)) return true;
      if (has_below(paths, path)) longer.insert(std::move(path));
    }
    readings = std::move(longer);
  }
  return !readings.empty();
}

std::vector<std::string> overlapping(const Paths& some, const Paths& others) {
  std::vector<std::string> found;
  std::ranges::copy_if(some, std::back_inserter(found),
                       [&](const std::string& path) { return overlaps(others, path); });
  return found;
}

Paths relative_to(const Paths& paths, std::string_view path) {
  if (covers(paths, path)) return {kWhole};
  Paths rests;
  for (const std::string& inner : Below(paths, path)) {
    rests.insert(inner.substr(path.empty() ? 0 : path.size() + 1));
  }
  return rests;
}

void erase_within(Paths& paths, std::string_view path) {
  const Below inner(paths, path);
  paths.erase(inner.begin(), inner.end());
  paths.erase(std::string(path));
}

Paths outermost(const Paths& paths) {
  Paths outer;
  for (const std::string& path : paths) {
    if (!covers(outer, path)) outer.insert(path);
  }
  return outer;
}

Paths top_levels_of(const Paths& paths) {
  Paths names;
  for (const std::string& path : paths) names.emplace(top_level(path));
  return names;
}

std::string joined_path(std::string_view first, std::string_view second) {
  return fmt::format("{}{}{}", first, first.empty() || second.empty() ? "" : ".", second);
}

std::vector<Assignment> flatten(bson::Value fields) {
  std::vector<Assignment> flat;
  flatten_into(fields, kWhole, flat);
  return flat;
}

bson::Owned nest(const std::vector<Assignment>& assignments) {
  std::map<std::string_view, std::vector<Assignment>> inner;
  for (const auto& [path, value] : assignments) {
    const std::string_view top = top_level(path);
    if (top != path) inner[top].push_back({path.substr(top.size() + 1), value});
  }
  bson::DocumentBuilder document;
  for (const auto& [path, value] : assignments) {
    if (top_level(path) == path) {
      document.add(path, value);
    } else if (const auto parts = inner.extract(top_level(path))) {
      const bson::Owned nested = nest(parts.mapped());
      if (!nested.empty()) document.add(parts.key(), nested);
    }
  }
  return document.finish();
}

std::string quoted_list(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 12;
  std::vector<std::string> parts;
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMostShown))) {
    parts.push_back("`" + shortened(name, 60) + "`");
  }
  if (names.size() > kMostShown) parts.push_back(fmt::format("{} more", names.size() - kMostShown));
  if (parts.size() < 2) return join(parts);
  const std::string last = parts.back();
  parts.pop_back();
  return join(parts) + " and " + last;
}

}  // namespace viewtide::plan
