#include "cli/invocation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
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

}  // namespace

Invocation::Invocation(const Arguments& arguments, config::Server server)
    : arguments_(arguments),
      config_(plan::link_views(config::load(arguments.config_path, server))),
      connections_(config_) {}

void Invocation::require_names(std::string_view what) const {
  if (arguments_.views.empty()) {
    throw UsageError(fmt::format("`{}` needs the name of each view that it is meant for", what));
  }
}

Exit Invocation::for_each_view(const std::function<Exit(const config::View&)>& work) {
  if (config_.views.empty()) {
    throw UsageError(fmt::format("{} defines no view; add a [views.NAME] table", arguments_.config_path));
  }
  std::vector<std::string> names;
  names.reserve(config_.views.size());
  for (const config::View& view : config_.views) names.push_back(view.name);
  for (const std::string& name : arguments_.views) {
    if (one_of(name, names)) continue;
    throw UsageError(fmt::format("{} has no view `{}`; the nearest is `{}`", arguments_.config_path, name,
                                 nearest(name, {names.begin(), names.end()})));
  }
  if (!arguments_.views.empty()) {
    std::erase_if(names, [&](const std::string& name) { return !one_of(name, arguments_.views); });
  }
  return for_each_name(names, [&](const std::string& name) {
    return work(*std::ranges::find(config_.views, name, &config::View::name));
  });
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
  std::fflush(stdout);
}

bson::Owned text_or_null(const std::string& text) {
  return text.empty() ? bson::Owned(nullptr) : bson::Owned(text);
}

bson::Owned seconds_or_null(std::optional<Duration> duration) {
  return duration ? bson::Owned(std::chrono::duration<double>(*duration).count()) : bson::Owned(nullptr);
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
