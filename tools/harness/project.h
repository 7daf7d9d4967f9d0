#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bson/value.h"
#include "harness/process.h"

namespace viewtide::harness {

struct Service {
  std::unique_ptr<Process> process;
  std::string url;  // of its page

  bool has_logged(std::string_view text) const {
    return process->errors_so_far().find(text) != std::string::npos;
  }
  // Goes by the level. A server's message in a warning may have the word too.
  bool has_logged_error() const { return has_logged("Z error: "); }

  // Ends it with SIGTERM.
  Exited stop() const;
};

// A user's folder: a viewtide.toml and its state, and the real program to run in it.
class Project {
 public:
  const std::string& path() const { return directory_.path(); }
  std::string config_path() const { return path() + "/viewtide.toml"; }
  std::string state_path() const { return path() + "/.viewtide"; }

  void configure(std::string_view toml) const { write_file(config_path(), toml); }

  // What $$NOW stands for under `delta`, in the processes that are started from now on.
  void set_now(Date now) { now_ = now; }
  std::optional<Date> now() const { return now_; }

  std::unique_ptr<Process> start(Words arguments, const Environment& environment = {}) const;
  Exited run(Words arguments, const Environment& environment = {}) const {
    return start(std::move(arguments), environment)->wait();
  }
  // Starts `viewtide run` on a free port, and returns once it listens.
  Service serve(Words arguments = {}, Environment environment = {}) const;
  // The same under a hard limit.
  Service serve_with_open_files(int most) const;
  // Throws unless the program exits with 0.
  Exited must_run(const Words& arguments) const;

 private:
  state::ScratchDirectory directory_;
  std::optional<Date> now_;
};

// The path of the viewtide that was built with this code.
std::string program();

// What a command printed under --json.
std::vector<bson::Owned> json_lines(const Exited& exited);

}  // namespace viewtide::harness
