#include "admin/tenants.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "config/tenants.h"
#include "mongo/catalog.h"
#include "plan/target/view_graph.h"

namespace viewtide::admin {
namespace {

void add_views_in(config::Connections& connections, const std::string& database,
                  const std::vector<config::View>& templates, std::vector<config::View>& views) {
  std::vector<const config::View*> waiting;
  for (const config::View& pattern : templates) {
    if (config::matches(pattern, database)) waiting.push_back(&pattern);
  }
  if (waiting.empty()) return;
  const std::vector<std::string> listed =
      mongo::collections_starting_with(connections.source(), {database, ""});
  const std::set<std::string> existing(listed.begin(), listed.end());
  std::set<std::string> sources = existing;
  const auto add_if_present = [&](const config::View* pattern) {
    if (!pattern->source.collection.empty() && !sources.contains(pattern->source.collection) &&
        !existing.contains(pattern->target.collection)) {
      return false;
    }
    views.push_back(config::instance_of(*pattern, database));
    if (connections.same_cluster()) sources.insert(pattern->target.collection);
    return true;
  };
  for (size_t added = 1; added > 0;) added = std::erase_if(waiting, add_if_present);
}

}  // namespace

config::Config with_tenants(config::Connections& connections, config::Config config) {
  std::vector<config::View> templates;
  std::ranges::copy_if(config.views, std::back_inserter(templates), &config::View::is_template);
  std::erase_if(config.views, std::mem_fn(&config::View::is_template));
  if (templates.empty()) return plan::link_views(std::move(config));
  for (const std::string& database : mongo::list_databases(connections.source())) {
    add_views_in(connections, database, templates, config.views);
    if (config.views.size() > config::kMostViews) {
      throw UsageError(
          fmt::format("{}: with its tenants the configuration has more than {} views; narrow "
                      "`databases`, and give the other tenants a file and a worker of their own",
                      templates.front().defined_at, config::kMostViews));
    }
  }
  return plan::link_views(std::move(config));
}

bool has_left(config::Connections& connections, const config::View& view) {
  if (view.source.collection.empty()) {
    return mongo::collections_starting_with(connections.source(), view.source).empty();
  }
  return !mongo::describe_collection(connections.source(), view.source).exists() &&
         !mongo::describe_collection(connections.source(), view.target).exists();
}

}  // namespace viewtide::admin
