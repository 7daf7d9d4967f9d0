#pragma once

#include "service/service_state.h"

namespace viewtide::service {

// Tells the log, the metrics and the status cache how one view is doing in this worker. An error that repeats
// is logged once, and so is the recovery from it.
class ViewReporter {
 public:
  ViewReporter(ServiceState& shared, std::string view) : shared_(shared), view_(std::move(view)) {}

  // Empty unless the view is failing.
  const std::string& error() const { return error_; }
  bool is_failing() const { return !error_.empty(); }

  // A continuous view's ordinary refreshes are not logged.
  void note_work(const control::Outcome& outcome, bool is_continuous);
  void note_failure(const std::string& error);
  void note_recovery();
  // For a view that is no longer this worker's to keep.
  void forget_failure() { error_.clear(); }

  // Of the reads between refreshes. Their recovery ends no failure of a refresh.
  void note_failed_look(const std::string& error);
  void note_look();

  void note_holding(bool held) const { shared_.statuses.note_worker(view_, held, error_); }

 private:
  ServiceState& shared_;
  std::string view_;
  std::string error_;
  bool is_of_a_look_ = false;
};

}  // namespace viewtide::service
