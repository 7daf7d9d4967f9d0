#include "base/open_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>

namespace viewtide {
namespace {

rlimit open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

}  // namespace

void raise_open_file_limit() {
  rlimit limit = open_file_limit();
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int64_t most_open_files() {
  return static_cast<int64_t>(std::min<rlim_t>(open_file_limit().rlim_cur, INT_MAX));
}

// The driver does not say why a socket failed. Descriptors are given out lowest first, so the highest are in
// use only if the limit has been all but reached.
bool is_short_of_open_files() {
  constexpr int kHighest = 16;
  const int limit = static_cast<int>(most_open_files());
  for (int descriptor = std::max(0, limit - kHighest); descriptor < limit; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) != -1) return true;
  }
  return false;
}

std::string advice_on_opening(std::string_view usual) {
  if (!is_short_of_open_files()) return std::string(usual);
  return fmt::format(
      "The process has reached its hard limit of {} open files; raise it (`ulimit -Hn`, or LimitNOFILE under "
      "systemd), or give this worker fewer views",
      open_file_limit().rlim_cur);
}

}  // namespace viewtide
