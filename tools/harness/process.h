#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "state/folder.h"

// What the tests, the demo and the benchmark share: real servers and the real program, as child processes.
namespace viewtide::harness {

using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

struct Exited {
  int status = 0;  // the exit status, or 128 plus the signal
  std::string out;
  std::string err;
  double seconds = 0;
  int64_t peak_bytes = 0;
};

// A child process. It is killed with this object, and with the thread that started it.
class Process {
 public:
  // The child sees our environment without any VIEWTIDE_* setting, plus `environment`.
  explicit Process(const Words& command, const Environment& environment = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void signal(int number) const;
  bool running();
  // Waits until it stops itself or ends, and says whether it stopped.
  bool wait_until_stopped();
  Exited wait();
  // These can be asked while it runs.
  std::string errors_so_far() const;
  double cpu_seconds() const;
  // The entries of one of its folders under /proc: "task" for threads, "fd" for open files.
  int64_t count_of(std::string_view folder) const;
  pid_t id() const { return pid_; }

 private:
  bool reap(int options);

  state::ScratchDirectory output_;
  Stopwatch watch_;
  pid_t pid_;
  std::optional<Exited> exited_;
};

// Throws if `condition` has not held by the deadline.
void poll_until(const std::string& what, const std::function<bool()>& condition,
                Duration deadline = std::chrono::seconds(60));

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view text);

}  // namespace viewtide::harness
