#include "refresh/retry.h"

#include <fmt/core.h>

#include <thread>

#include "base/log.h"

namespace viewtide::refresh {

void with_retries(Connections& connections, const std::string& view, const std::function<void()>& work) {
  constexpr int kMostAttempts = 6;
  Duration pause{50};
  for (int attempt = 1;; ++attempt) {
    std::string cause;
    try {
      return work();
    } catch (const Overtaken& error) {
      if (attempt == kMostAttempts) throw;
      cause = error.what();
    } catch (const mongo::Error& error) {
      const bool passes =
          error.fault() == mongo::Fault::transient || error.fault() == mongo::Fault::read_expired;
      if (!passes || attempt == kMostAttempts) throw;
      cause = error.what();
      connections.reconnect();
    }
    log::warn(fmt::format("{}: {}; trying again", view, cause));
    std::this_thread::sleep_for(pause);
    pause *= 2;
  }
}

}  // namespace viewtide::refresh
