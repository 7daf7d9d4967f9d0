#include "harness/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/error.h"

namespace viewtide::harness {
namespace {

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(Words command, const Environment& environment, const std::string& directory) {
  Words variables;
  for (const auto& [name, value] : environment) variables.emplace_back(name).append("=").append(value);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("VIEWTIDE_")) variables.emplace_back(*variable);
  }
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> settings = pointers_to(variables);
  const std::string out = directory + "/out";
  const std::string err = directory + "/err";
  // With fork, copying our own page tables would count towards the child's time.
  const pid_t pid = vfork();
  if (pid < 0) throw Error("cannot start " + command[0]);
  if (pid > 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(open(out.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDOUT_FILENO);
  dup2(open(err.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO);
  execvpe(arguments[0], arguments.data(), settings.data());
  std::perror(arguments[0]);
  _exit(127);
}

}  // namespace

Process::Process(const Words& command, const Environment& environment)
    : pid_(spawn(command, environment, output_.path())) {}

Process::~Process() {
  signal(SIGKILL);
  if (!exited_) waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const {
  if (!exited_) kill(pid_, number);
}

bool Process::running() {
  reap(WNOHANG);
  return !exited_;
}

bool Process::wait_until_stopped() { return reap(WUNTRACED); }

Exited Process::wait() {
  while (!exited_) reap(0);
  return *exited_;
}

std::string Process::errors_so_far() const { return read_file(output_.path() + "/err"); }

int64_t Process::count_of(std::string_view folder) const {
  return std::distance(std::filesystem::directory_iterator(fmt::format("/proc/{}/{}", pid_, folder)), {});
}

double Process::cpu_seconds() const {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(pid_, &clock) != 0 || clock_gettime(clock, &used) != 0) {
    throw Error("the process has ended");
  }
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

bool Process::reap(int options) {
  int status = 0;
  rusage usage{};
  if (exited_ || wait4(pid_, &status, options, &usage) != pid_) return false;
  if (WIFSTOPPED(status)) return true;
  const double seconds = watch_.seconds();
  exited_ = Exited{.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                   .out = read_file(output_.path() + "/out"),
                   .err = read_file(output_.path() + "/err"),
                   .seconds = seconds,
                   .peak_bytes = usage.ru_maxrss * 1024};
  return false;
}

void poll_until(const std::string& what, const std::function<bool()>& condition, Duration deadline) {
  for (const Stopwatch watch; !condition(); std::this_thread::sleep_for(Duration(20))) {
    if (watch.elapsed() > deadline) throw Error("gave up waiting until " + what);
  }
}

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

void write_file(const std::string& path, std::string_view text) {
  if (!(std::ofstream(path, std::ios::binary) << text << std::flush)) throw Error("cannot write " + path);
}

}  // namespace viewtide::harness
