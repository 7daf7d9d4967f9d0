#include "refresh/retry.h"

#include <fmt/core.h>

#include <thread>

#include "base/log.h"
#include "dataflow/join_keys.h"
#include "state/store.h"

namespace viewtide::refresh {

void with_retries(config::Connections& connections, const std::string& view,
                  const std::function<void()>& work) {
  constexpr int kMostAttempts = 6;
  Duration pause{50};
  for (int attempt = 1;; ++attempt) {
    std::string cause;
    try {
      return work();
    } catch (const ConcurrentChange& error) {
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

void with_rescan_fallback(std::optional<control::RescanReason> reason, detect::ReadPoint& point,
                          publish::Checkpointer& checkpointer,
                          const std::function<void(std::optional<control::RescanReason>& reason)>& work) {
  constexpr int kMostScans = 3;
  for (int scans = 0;;) {
    try {
      return work(reason);
    } catch (const state::Damaged& error) {
      if (reason) throw;  // the state was new
      reason = {control::RescanCause::state, error.what()};
    } catch (const dataflow::NeedsServerJoins& obstacle) {
      reason = {control::RescanCause::join,
                fmt::format("{}, so its joins now run on the server", obstacle.what())};
    } catch (const detect::Discontinuity& gap) {
      if (reason && ++scans == kMostScans) {
        throw Error(
            fmt::format("gave up after {} scans, because each time {}. The oplog window must be longer than "
                        "the server's snapshot window; enlarge it with replSetResizeOplog",
                        scans, gap.what()));
      }
      if (reason) point.advance();
      reason = control::RescanReason::of(gap);
      checkpointer.take_note_of(*reason);
    }
  }
}

}  // namespace viewtide::refresh
