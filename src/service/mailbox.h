#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "refresh/idle_view.h"

namespace viewtide::service {

// What a survey has shown of one view. The texts are only compared with those of the survey before.
struct Sighting {
  bool paused = false;
  std::string job;      // the next that has been handed over
  std::string lease;    // the token of one that runs
  std::string layout;   // its definition on record, and what the collections that it reads and writes are
  std::string version;  // of the rows in its target
  std::optional<int64_t> standby_load;
};

// What other threads and a view's runner have to tell each other. Thread-safe.
class Mailbox {
 public:
  struct News {
    bool needs_look = false;   // at the requests and the lease
    bool needs_check = false;  // as before a refresh
    bool was_published = false;
    std::optional<int64_t> standby_load;
    std::string survey_error;
  };

  // For the runner.
  News take_news();
  // What it has read for itself. A survey then wakes it also if that has changed back before any survey saw
  // it.
  void note_look(bool paused, const std::optional<std::string>& lease);
  // Before a refresh. Returns whether a change was waiting.
  bool begin_refresh();
  void end_refresh(std::optional<refresh::IdleView> idle);
  bool has_change() const;
  struct Interests {
    bool changes = false;
    bool publications = false;
    bool offers_to_hold = false;  // it stands by, and is ready
    bool is_working = false;      // it holds the view, which is not paused and not failing
  };
  void set_interests(Interests interests);

  // For the others. Each `note` returns whether the runner should have a turn.
  bool note_change();
  bool note_sighting(Sighting sighting, bool may_yield);
  bool note_survey_error(std::string error);
  void ask_for_look();
  void ask_for_check();
  Interests interests() const;
  // Set while nothing is known to have happened since the view's last refresh.
  std::optional<refresh::IdleView> idle_view() const;

 private:
  mutable std::mutex mutex_;
  News news_;
  Interests interests_;
  bool has_change_ = false;
  std::optional<Sighting> last_sighting_;
  std::optional<refresh::IdleView> idle_;
};

}  // namespace viewtide::service
