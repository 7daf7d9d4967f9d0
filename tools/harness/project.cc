#include "harness/project.h"

#include <fmt/core.h>

#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "bson/print.h"

namespace viewtide::harness {

std::unique_ptr<Process> Project::start(Words arguments, const Environment& environment) const {
  arguments.insert(arguments.begin(), {program(), "-c", config_path()});
  Environment all = environment;
  if (now_) all.emplace("VIEWTIDE_TEST_NOW", format_date(*now_));
  return std::make_unique<Process>(arguments, all);
}

Exited Project::must_run(const Words& arguments) const {
  Exited exited = run(arguments);
  if (exited.status == 0) return exited;
  throw Error(fmt::format("viewtide {} exited with {}:\n{}{}", join(arguments, " "), exited.status,
                          exited.out, exited.err));
}

std::string program() { return VIEWTIDE_PROGRAM; }

std::vector<bson::Owned> json_lines(const Exited& exited) {
  std::vector<bson::Owned> lines;
  for (std::string_view rest = exited.out; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    auto value = bson::from_json(line);
    if (!value) throw Error(fmt::format("not a line of JSON: {}", line));
    lines.push_back(std::move(*value));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  return lines;
}

namespace {

Service once_listening(std::unique_ptr<Process> process) {
  Service service{std::move(process)};
  poll_until("the service has started",
             [&] { return service.has_logged("keeping ") || !service.process->running(); });
  const std::string log = service.process->errors_so_far();
  const size_t url = log.find("http://");
  if (url == std::string::npos) throw Error("the service did not start: " + log);
  service.url = log.substr(url, log.find('/', url + std::string_view("http://").size()) + 1 - url);
  return service;
}

}  // namespace

Service Project::serve(Words arguments, Environment environment) const {
  arguments.insert(arguments.begin(), "run");
  environment.emplace("VIEWTIDE_LISTEN", "127.0.0.1:0");
  return once_listening(start(std::move(arguments), environment));
}

Service Project::serve_with_open_files(int most) const {
  return once_listening(std::make_unique<Process>(
      Words{"prlimit", fmt::format("--nofile={}", most), program(), "-c", config_path(), "run"},
      Environment{{"VIEWTIDE_LISTEN", "127.0.0.1:0"}}));
}

Exited Service::stop() const {
  process->signal(SIGTERM);
  return process->wait();
}

}  // namespace viewtide::harness
