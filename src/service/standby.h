#pragma once

#include <optional>
#include <string>
#include <utility>

#include "control/survey.h"
#include "preflight/preflight.h"
#include "service/schedule.h"

namespace viewtide::service {

// What a runner does while another worker holds its view. Times are as in Schedule.
class Standby {
 public:
  // For one that was refused the lease. `checked` is what it had found by then.
  static Standby refused(const config::Config& settings, const preflight::Preflight& checked);
  // For one that could not lock its folder. The lease may be that folder's, which it need not wait for.
  static Standby locked_out(Duration retry_at) { return Standby(retry_at); }
  // For one that leaves a free lease to the others for a while.
  static Standby aside(Duration until);

  // Whether to try for the view now.
  bool should_try(const control::Surveyed& seen, Duration now) const;
  // Whether it would keep the view as its holder does, and could take it over at little cost.
  bool is_ready() const { return has_same_definition_ && (!keeps_state_ || is_warm_); }
  bool keeps_state() const { return keeps_state_; }
  Duration time_left(Duration now) const;

  // The holder's refreshes are what local state follows, but no more often than `pause` allows.
  void note_publication(Duration pause) { catch_up_at_ = std::min(catch_up_at_, caught_up_at_ + pause); }
  bool is_catch_up_due(Duration now) const { return keeps_state_ && now >= catch_up_at_; }
  // With nothing published, the next is after `interval`.
  void note_catch_up(bool is_warm, Duration now, Duration interval);
  // Whether it differs from the last.
  bool note_error(const std::string& error) { return std::exchange(error_, error) != error; }

 private:
  explicit Standby(Duration retry_at) : retry_at_(retry_at) {}

  Duration retry_at_;
  bool is_aside_ = false;
  bool has_same_definition_ = false;
  bool keeps_state_ = false;
  bool is_warm_ = false;
  Duration caught_up_at_{};
  Duration catch_up_at_{};
  std::string error_;
};

}  // namespace viewtide::service
