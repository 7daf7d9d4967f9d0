#include "base/pause_point.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string>

namespace viewtide {

void pause_point(std::string_view step) {
  static const char* const setting = std::getenv("VIEWTIDE_PAUSE_AT");
  static std::atomic<int> visits = 0;
  if (setting == nullptr) return;
  const std::string_view wanted = setting;
  if (wanted.substr(0, wanted.find(':')) != step) return;
  const int visit = ++visits;
  if (wanted == std::string(step) + ":" + std::to_string(visit) || (wanted == step && visit == 1)) {
    std::raise(SIGSTOP);
  }
}

}  // namespace viewtide
