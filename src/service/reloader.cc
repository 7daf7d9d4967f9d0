#include "service/reloader.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "admin/check_edit.h"
#include "admin/tenants.h"
#include "base/log.h"
#include "config/tenants.h"
#include "plan/target/view_graph.h"
#include "refresh/retry.h"

namespace viewtide::service {
namespace {

using namespace std::chrono_literals;

config::Config selected(config::Config config, const std::vector<std::string>& names) {
  std::erase_if(config.views, [&](const config::View& view) { return !config::is_selected(view, names); });
  return config;
}

// Throws if a view could not be kept as it has been edited, so that an edit never stops one that is running.
// One tenant that can is enough: the trouble of the others is then their own.
void check_edits(config::Connections& connections, const config::Config& config, const Fleet& fleet) {
  std::set<std::string> accepted;
  std::map<std::string, std::string> objections;
  for (const config::View& view : config.views) {
    const auto running = fleet.runners.find(view.name);
    if (running == fleet.runners.end() || running->second->is_failing() || fleet.runner_like(config, view) ||
        accepted.contains(view.record_name)) {
      continue;
    }
    try {
      refresh::with_retries(connections, view.name, [&] { admin::check_edit(connections, view); });
      accepted.insert(view.record_name);
      objections.erase(view.record_name);
    } catch (const Error& error) {
      objections.try_emplace(view.record_name, fmt::format("{}: {}", view.name, error.what()));
      if (connections.source().was_unreachable() || connections.target().was_unreachable()) break;
    }
  }
  if (!objections.empty()) throw Error(objections.begin()->second);
}

}  // namespace

Reloader::Reloader(std::function<config::Config()> load, std::vector<std::string> views)
    : load_(std::move(load)), views_(std::move(views)), file_(load_()) {}

Reloader::Result Reloader::without_tenants() const {
  config::Config config = file_;
  std::erase_if(config.views, std::mem_fn(&config::View::is_template));
  return {selected(plan::link_views(std::move(config)), views_)};
}

bool Reloader::is_search_due() const {
  return (!since_search_ || since_search_->elapsed() >= search_interval_) &&
         std::ranges::any_of(file_.views, &config::View::is_template);
}

void Reloader::start(const std::shared_ptr<const Fleet>& fleet) {
  edited_.reset();
  if (std::exchange(wants_file_, false)) {
    edited_.emplace(file_);  // so that a failure to read it counts as one of an edit
    edited_ = load_();
    // The same Uri has the same connections.
    if (edited_->uri == file_.uri) edited_->uri = file_.uri;
    if (edited_->target_uri == file_.target_uri) edited_->target_uri = file_.target_uri;
  }
  // A search takes a request for each tenant, as a survey takes three.
  search_interval_ = std::clamp<Duration>(100ms * std::ssize(fleet->config->views), 2s, 30s);
  since_search_.emplace();
  pending_ = std::async(std::launch::async, [file = edited_.value_or(file_), is_edited = edited_.has_value(),
                                             views = views_, fleet, &denied = denied_] {
    config::Connections connections(file, mongo::Calls::brief);
    config::Config config = selected(admin::with_tenants(connections, file, denied), views);
    if (is_edited) check_edits(connections, config, *fleet);
    return config;
  });
}

void Reloader::poll(const std::shared_ptr<const Fleet>& fleet, const std::function<void(Result)>& apply) try {
  if (!pending_.valid() && (wants_file_ || is_search_due())) start(fleet);
  if (!pending_.valid() || pending_.wait_for(0s) != std::future_status::ready) return;
  config::Config config = pending_.get();
  search_error_.clear();
  if (edited_ ||
      !std::ranges::equal(config.views, fleet->config->views, {}, &config::View::name, &config::View::name)) {
    apply({std::move(config), edited_.has_value()});
  }
  if (edited_) file_ = std::move(*edited_);
} catch (const Error& error) {
  if (edited_) {
    log::error(fmt::format("keeping the old configuration, because the new one fails: {}", error.what()));
  } else if (std::exchange(search_error_, error.what()) != error.what()) {
    log::error(fmt::format("cannot look for tenants: {}", error.what()));
  }
}

}  // namespace viewtide::service
