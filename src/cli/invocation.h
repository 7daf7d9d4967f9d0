#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/time.h"
#include "bson/value.h"
#include "config/config.h"
#include "config/connections.h"

namespace viewtide::cli {

enum class Exit { done = 0, failed = 1, usage = 2, differences = 3, held_elsewhere = 4, quarantined = 5 };

// The command line, parsed.
struct Arguments {
  std::string config_path = "viewtide.toml";
  std::vector<std::string> views;
  bool json = false;
  bool adopt = false;
  bool yes = false;
  bool repair = false;
  bool delete_target = false;
  bool thaw = false;
  bool retry = false;
  bool follow = false;
  std::optional<int64_t> after;
  std::string from;
  std::string to;
  int64_t limit = 20;
  std::string timeout = "1m";
};

// What every command but `init` starts from: the configuration, its connections, and a way to report on
// views.
class Invocation {
 public:
  Invocation(const Arguments& arguments, config::Server server);

  const Arguments& arguments() const { return arguments_; }
  // With its tenants' views, which are looked up on first use. With no server, the templates stand for them.
  const config::Config& config();
  config::Connections& connections() { return connections_; }

  // Throws UsageError unless views were named. `what` is the command or flag that needs them.
  void require_names(std::string_view what) const;

  // Runs `work` on the named views, or on all, sources first. One view's failure is reported and does not
  // stop the others. Returns the gravest status.
  Exit for_each_view(const std::function<Exit(const config::View&)>& work);
  // The same for names that need not be in the configuration.
  Exit for_each_name(const std::vector<std::string>& names,
                     const std::function<Exit(const std::string&)>& work);

  // Prints `fields` under --json, and otherwise `text`, if there is any.
  void report(const std::string& view, bson::Value fields, std::string_view text) const;

 private:
  const Arguments& arguments_;
  config::Config file_;  // as it was read
  config::Connections connections_;
  std::optional<config::Config> config_;
};

// Lines of cells, padded into columns.
std::string tabulate(const std::vector<std::vector<std::string>>& lines);

}  // namespace viewtide::cli
