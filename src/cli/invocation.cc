#include "cli/invocation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "admin/tenants.h"
#include "base/log.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "config/tenants.h"
#include "plan/target/view_graph.h"

namespace viewtide::cli {
namespace {

Exit graver(Exit left, Exit right) {
  constexpr std::array kMildestFirst{Exit::done,           Exit::quarantined, Exit::differences,
                                     Exit::held_elsewhere, Exit::failed,      Exit::usage};
  return std::ranges::find(kMildestFirst, left) > std::ranges::find(kMildestFirst, right) ? left : right;
}

Exit exit_for(const std::exception& error) {
  if (dynamic_cast<const UsageError*>(&error) != nullptr) return Exit::usage;
  return dynamic_cast<const HeldElsewhere*>(&error) != nullptr ? Exit::held_elsewhere : Exit::failed;
}

// A template may well have no tenant yet, but one that is named has to exist.
void check_tenants(const config::Config& file, const config::Config& found,
                   const std::vector<std::string>& names) {
  const auto has_view = [&](const std::string& name) {
    return std::ranges::any_of(found.views,
                               [&](const config::View& view) { return config::is_named(view, name); });
  };
  for (const config::View& pattern : file.views) {
    if (!pattern.is_template() || !config::is_selected(pattern, names)) continue;
    for (const std::string& name : names) {
      if (name == pattern.name || !config::is_named(pattern, name) || has_view(name)) continue;
      throw UsageError(fmt::format("there is no view `{}`, since that database has no collection `{}`", name,
                                   pattern.source.collection));
    }
    if (has_view(pattern.name)) continue;
    log::warn(fmt::format("{}: no database that matches {} has a collection `{}`", pattern.name,
                          join(pattern.databases), pattern.source.collection));
  }
}

}  // namespace

Invocation::Invocation(const Arguments& arguments, config::Server server)
    : arguments_(arguments), file_(config::load(arguments.config_path, server)), connections_(file_) {
  if (server == config::Server::not_needed) config_ = plan::link_views(file_);
}

const config::Config& Invocation::config() {
  if (std::set<std::string> denied; !config_) config_ = admin::with_tenants(connections_, file_, denied);
  return *config_;
}

void Invocation::require_names(std::string_view what) const {
  if (arguments_.views.empty()) {
    throw UsageError(fmt::format("`{}` needs the name of each view that it is meant for", what));
  }
}

Exit Invocation::for_each_view(const std::function<Exit(const config::View&)>& work) {
  if (file_.views.empty()) {
    throw UsageError(fmt::format("{} defines no view; add a [views.NAME] table", arguments_.config_path));
  }
  config::check_names(file_.views, arguments_.views, arguments_.config_path);
  check_tenants(file_, config(), arguments_.views);
  std::vector<std::string> names;
  std::map<std::string_view, const config::View*> by_name;
  for (const config::View& view : config().views) {
    if (!config::is_selected(view, arguments_.views)) continue;
    names.push_back(view.name);
    by_name.emplace(view.name, &view);
  }
  return for_each_name(names, [&](const std::string& name) { return work(*by_name.at(name)); });
}

Exit Invocation::for_each_name(const std::vector<std::string>& names,
                               const std::function<Exit(const std::string&)>& work) {
  Exit status = Exit::done;
  std::string unreachable;
  for (const std::string& name : names) {
    try {
      // Waiting for the same server once per view would only make the failure slow.
      if (!unreachable.empty()) throw Error(unreachable);
      status = graver(status, work(name));
    } catch (const std::exception& error) {
      if (connections_.source().was_unreachable() || connections_.target().was_unreachable()) {
        unreachable = error.what();
      }
      log::error(fmt::format("{}: {}", name, error.what()));
      report(name, bson::doc("error", error.what()), "");
      status = graver(status, exit_for(error));
    }
  }
  return status;
}

void Invocation::report(const std::string& view, bson::Value fields, std::string_view text) const {
  if (arguments_.json) {
    fmt::print("{}\n", bson::to_json(bson::joined(bson::doc("view", view), fields)));
  } else if (!text.empty()) {
    fmt::print("{}\n", text);
  }
  // A reader of `tail` must not lose a line unawares.
  if (std::fflush(stdout) != 0) throw Error(fmt::format("cannot print: {}", std::strerror(errno)));
}

std::string tabulate(const std::vector<std::vector<std::string>>& lines) {
  std::vector<size_t> widths;
  for (const auto& cells : lines) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string table;
  for (const auto& cells : lines) {
    for (size_t i = 0; i + 1 < cells.size(); ++i) table += fmt::format("{:{}}  ", cells[i], widths[i]);
    (table += cells.back()) += '\n';
  }
  return table;
}

}  // namespace viewtide::cli
