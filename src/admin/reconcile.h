#pragma once

#include <functional>
#include <future>
#include <memory>

#include "admin/verify.h"
#include "refresh/refresher.h"

namespace viewtide::admin {

// Compares a view with its source while that is being written, and mends what has drifted. Short steps, which
// refresh, take turns with long looks, during which the view can be refreshed as usual.
//
// A look is the user's pipeline, run from scratch. The server cannot be told to run that slowly, so a
// throttled `delta` view builds a spare state at its own rate instead, and is then compared with that.
class Reconciliation {
 public:
  // The settings are all but the views.
  Reconciliation(std::shared_ptr<const config::Config> settings, config::View view)
      : settings_(std::move(settings)), view_(std::move(view)) {}
  // A look that is under way stops soon after.
  ~Reconciliation() { stop_.request_stop(); }
  Reconciliation(const Reconciliation&) = delete;
  Reconciliation& operator=(const Reconciliation&) = delete;

  // For any thread, and may outlive this object. It does not throw.
  using Look = std::function<void()>;
  using Report = std::function<void(const control::Outcome&)>;
  // Reports each refresh, and returns the next look. There is none after the last refresh, which has the
  // drift. Throws also what the last look failed with.
  Look take_step(refresh::Refresher& refresher, const Report& report);
  bool is_looking() const;

 private:
  control::Outcome refresh_for_look(refresh::Refresher& refresher, const Report& report) const;
  Look look_by_query(refresh::Refresher& refresher, const Report& report, Scope scope);
  Look look_by_spare_state(const refresh::Refresher& refresher);
  Look start_look(std::function<Verification(config::Connections&)> look);
  void compare_with_spare_state(refresh::Refresher& refresher, const Report& report);

  std::shared_ptr<const config::Config> settings_;
  config::View view_;
  std::stop_source stop_;
  std::future<Verification> found_;
  int looks_ = 0;
  bool is_inconclusive_ = false;
  std::shared_ptr<state::ScratchDirectory> spare_;
};

}  // namespace viewtide::admin
