#include "admin/tenants.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "config/tenants.h"
#include "control/record.h"
#include "mongo/catalog.h"
#include "mongo/error.h"
#include "plan/target/view_graph.h"

namespace viewtide::admin {
namespace {

// One database as it is now.
class Tenant {
 public:
  Tenant(config::Connections& connections, std::string database)
      : connections_(connections),
        database_(std::move(database)),
        sources_(collections_on(connections.source())) {
    if (connections.same_cluster()) targets_ = sources_;
  }

  // The view may be a template.
  bool has(const config::View& view) {
    if (sources_.empty()) return false;
    if (view.source.collection.empty() || sources_.contains(view.source.collection)) return true;
    if (!targets_) targets_ = collections_on(connections_.target());
    // The target of a write-back is the application's, and may be older than the source.
    return targets_->contains(view.target.collection) &&
           control::has_record(connections_.target(), {database_, view.record_name});
  }

  void expect_source(const std::string& collection) { sources_.insert(collection); }

 private:
  std::set<std::string> collections_on(mongo::Client& client) const {
    const std::vector<std::string> names = mongo::collections_starting_with(client, {database_, ""});
    return {names.begin(), names.end()};
  }

  config::Connections& connections_;
  std::string database_;
  std::set<std::string> sources_;
  std::optional<std::set<std::string>> targets_;  // listed when they are first needed
};

std::vector<config::View> views_in(config::Connections& connections, const std::string& database,
                                   const std::vector<config::View>& templates) {
  std::vector<const config::View*> waiting;
  for (const config::View& pattern : templates) {
    if (config::matches(pattern, database)) waiting.push_back(&pattern);
  }
  if (waiting.empty()) return {};
  Tenant tenant(connections, database);
  std::vector<config::View> views;
  const auto add_if_present = [&](const config::View* pattern) {
    if (!tenant.has(*pattern)) return false;
    views.push_back(config::instance_of(*pattern, database));
    if (connections.same_cluster()) tenant.expect_source(pattern->target.collection);
    return true;
  };
  for (size_t added = 1; added > 0;) added = std::erase_if(waiting, add_if_present);
  return views;
}

}  // namespace

config::Config with_tenants(config::Connections& connections, config::Config config,
                            std::set<std::string>& denied) {
  std::vector<config::View> templates;
  std::ranges::copy_if(config.views, std::back_inserter(templates), &config::View::is_template);
  if (templates.empty()) return plan::link_views(std::move(config));
  plan::link_views(config);  // throws for what would go wrong in every tenant
  std::erase_if(config.views, std::mem_fn(&config::View::is_template));
  for (const std::string& database : mongo::list_databases(connections.source())) {
    try {
      std::ranges::move(views_in(connections, database, templates), std::back_inserter(config.views));
      denied.erase(database);
    } catch (const mongo::Error& error) {
      if (error.fault() != mongo::Fault::denied) throw;
      if (denied.insert(database).second) {
        log::warn(fmt::format("{} matches `databases`, but gets no views: {}", database, error.what()));
      }
    }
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
  return !Tenant(connections, view.source.database).has(view);
}

}  // namespace viewtide::admin
