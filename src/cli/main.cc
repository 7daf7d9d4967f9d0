#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <csignal>
#include <cstdlib>
#include <optional>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "base/log.h"
#include "base/open_files.h"
#include "cli/commands.h"

namespace viewtide::cli {
namespace {

constexpr const char* kExitCodes =
    "Exit status: 0 done; 1 failed, blocked or timed out; 2 bad usage or configuration;\n"
    "3 verify found differences; 4 another worker holds the view;\n"
    "5 done, but with documents in quarantine.";

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "viewtide " VIEWTIDE_VERSION);
    app_.footer(kExitCodes)->require_subcommand(0, 1);
    add_common_options(app_);

    add_common_options(*app_.add_subcommand("init", "Write a commented starter file")->callback([this] {
      exit_ = run_init(arguments_);
    }));
    add("check", "Read and plan the configuration with no server, as a CI job would", run_check,
        config::Server::not_needed);
    add("explain", "Show how each view is kept, and why; writes nothing", run_explain);
    CLI::App& refresh = add("refresh", "Bring views up to date; builds them the first time", run_refresh);
    add_adopt(refresh);
    refresh.add_flag("--retry", arguments_.retry, "Try everything in the quarantine again");
    add("run", "Keep views on their schedules until SIGTERM, and serve a status page and metrics",
        run_service);
    add("wait", "Return once each view covers every write acknowledged before the call", run_wait)
        .add_option("--timeout", arguments_.timeout, "How long to wait at most (default: 1m)")
        ->type_name("DURATION");
    add("pause", "Have `run` leave views as they are", run_pause);
    add("resume", "Have `run` go on with paused views", run_resume);
    add("status", "Show each view's state, lag and last error", run_status);
    add("verify", "Compare each target with its pipeline run from scratch", run_verify)
        .add_flag("--repair", arguments_.repair, "Mend the differences, in the target and in local state");
    add_adopt(add("rebuild", "Rescan the source and write the differences", run_rebuild))
        .add_flag("--yes", arguments_.yes, "Go ahead however much it deletes");
    add("history", "Show past refreshes with their slices", run_history)
        .add_option("--limit", arguments_.limit, "How many, newest first (default: 20)")
        ->check(CLI::PositiveNumber);
    CLI::App& tail = add("tail", "Print the feed of a view's changes, from its oldest entry", run_tail);
    tail.add_option("--after", arguments_.after,
                    "Start after this entry; fails if any that follow have expired")
        ->type_name("ID")
        ->check(CLI::Range(int64_t{0}, int64_t{1} << 62U).description(""));
    tail.add_flag("--follow", arguments_.follow, "Go on printing entries as they come");
    CLI::App& backfill =
        add("backfill", "Read the documents with FROM <= time_field < TO again", run_backfill);
    backfill
        .add_option("--from", arguments_.from, "A date such as 2024-01-31, in UTC unless it has an offset")
        ->required();
    backfill.add_option("--to", arguments_.to, "The first date that is not read")->required();
    backfill.add_flag("--thaw", arguments_.thaw, "Rewrite frozen rows too, from what the source still has");
    add("drop", "Forget a view's state, records and feed", run_drop)
        .add_flag("--delete-target", arguments_.delete_target,
                  "Also remove the view's rows or fields from its target");
  }

  Exit run(int count, char** words) {
    try {
      app_.parse(count, words);
      if (!app_.get_subcommands().empty()) return exit_;
      std::fputs(app_.help().c_str(), stderr);
      return Exit::usage;
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? Exit::done : Exit::usage;
    }
  }

 private:
  void add_common_options(CLI::App& command) {
    command
        .add_option("-c,--config", arguments_.config_path, "The configuration file (default: viewtide.toml)")
        ->type_name("FILE");
    command.add_flag("--json", arguments_.json,
                     "Print one JSON object per view and line; for `run`, log as JSON");
  }

  CLI::App& add(const std::string& name, const std::string& description, Exit (*run)(Invocation&),
                config::Server server = config::Server::needed) {
    CLI::App& command = *app_.add_subcommand(name, description);
    add_common_options(command);
    command.add_option("VIEW", arguments_.views, "The views to work on");
    command.callback([this, run, server] { exit_ = run(invocation_.emplace(arguments_, server)); });
    return command;
  }

  CLI::App& add_adopt(CLI::App& command) {
    command.add_flag("--adopt", arguments_.adopt, "Take over rows or fields that already hold values");
    return command;
  }

  CLI::App app_{"Keeps MongoDB collections equal to the results of aggregation pipelines.", "viewtide"};
  Arguments arguments_;
  std::optional<Invocation> invocation_;
  Exit exit_ = Exit::done;
};

Exit run_and_report(std::optional<CommandLine>& command_line, int count, char** words) try {
  return command_line.emplace().run(count, words);
} catch (const UsageError& error) {
  log::error(error.what());
  return Exit::usage;
} catch (const std::exception& error) {
  log::error(error.what());
  return Exit::failed;
}

}  // namespace
}  // namespace viewtide::cli

int main(int count, char** words) {
  std::signal(SIGXFSZ, SIG_IGN);  // a write past a limit then fails as one to a full disk does
  viewtide::raise_open_file_limit();
  std::optional<viewtide::cli::CommandLine> command_line;
  const int status = static_cast<int>(viewtide::cli::run_and_report(command_line, count, words));
  std::fflush(nullptr);
#ifdef __SANITIZE_ADDRESS__
  __lsan_do_leak_check();  // quick_exit would skip it
#endif
  // All that is left is to wait for the driver's threads, and for the libraries to free their memory.
  std::quick_exit(status);
}
