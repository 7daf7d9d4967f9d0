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
  const std::string name(step);
  const bool counted = wanted.substr(0, wanted.find(':')) == step;
  const int visit = counted ? ++visits : 0;
  if (wanted == name + ":" + std::to_string(visit) || (wanted == step && visit == 1) ||
      wanted.find(name + ":*") != std::string_view::npos) {
    std::raise(SIGSTOP);
  }
}

}  // namespace viewtide
