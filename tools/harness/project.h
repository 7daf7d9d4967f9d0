#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bson/value.h"
#include "harness/process.h"

namespace viewtide::harness {

// A user's folder: a viewtide.toml and its state, and the real program to run in it.
class Project {
 public:
  const std::string& path() const { return directory_.path(); }
  std::string config_path() const { return path() + "/viewtide.toml"; }
  std::string state_path() const { return path() + "/.viewtide"; }

  void configure(std::string_view toml) const { write_file(config_path(), toml); }

  std::unique_ptr<Process> start(Words arguments, const Environment& environment = {}) const;
  Exited run(Words arguments, const Environment& environment = {}) const {
    return start(std::move(arguments), environment)->wait();
  }
  // Throws unless the program exits with 0.
  Exited must_run(const Words& arguments) const;

 private:
  state::ScratchDirectory directory_;
};

// The path of the viewtide that was built with this code.
std::string program();

// What a command printed under --json.
std::vector<bson::Owned> json_lines(const Exited& exited);

}  // namespace viewtide::harness
