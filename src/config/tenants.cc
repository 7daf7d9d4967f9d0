#include "config/tenants.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace viewtide::config {

bool matches(const View& pattern, const std::string& database) {
  return !one_of(database, {"admin", "config", "local"}) &&
         std::ranges::any_of(pattern.databases, [&](const std::string& wanted) {
           return fnmatch(wanted.c_str(), database.c_str(), 0) == 0;
         });
}

View instance_of(const View& pattern, const std::string& database) {
  const auto move = [&](mongo::Namespace& name) {
    if (name.database == pattern.source.database) name.database = database;
  };
  const auto move_tombstones = [&](Watermark& watermark) {
    if (watermark.tombstones) move(watermark.tombstones->collection);
  };
  View view = pattern;
  view.name = pattern.name + '@' + database;
  view.databases.clear();
  move(view.source);
  move(view.target);
  std::ranges::for_each(view.reads, move);
  if (view.watermark) move_tombstones(*view.watermark);
  view.joined_watermarks.clear();
  for (const auto& [name, watermark] : pattern.joined_watermarks) {
    mongo::Namespace moved = name;
    move(moved);
    move_tombstones(view.joined_watermarks[moved] = watermark);
  }
  return view;
}

bool is_named(const View& view, const std::string& name) {
  return name == view.name || name == view.record_name ||
         (name.starts_with(view.name + '@') && matches(view, name.substr(view.name.size() + 1)));
}

void check_names(const std::vector<View>& views, const std::vector<std::string>& names,
                 const std::string& path) {
  for (const std::string& name : names) {
    if (std::ranges::any_of(views, [&](const View& view) { return is_named(view, name); })) continue;
    std::vector<std::string_view> known(views.size());
    std::ranges::transform(views, known.begin(), &View::name);
    throw UsageError(
        fmt::format("{} has no view `{}`; the nearest is `{}`", path, name, nearest(name, known)));
  }
}

bool is_selected(const View& view, const std::vector<std::string>& names) {
  return names.empty() ||
         std::ranges::any_of(names, [&](const std::string& name) { return is_named(view, name); });
}

}  // namespace viewtide::config
