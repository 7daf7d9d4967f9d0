#pragma once

#include <optional>

#include "config/connections.h"
#include "control/record.h"

namespace viewtide::admin {

// Finds out when a view covers every write that was acknowledged before the first `poll`. Someone else has to
// refresh it. The views that it reads must have been waited for first.
class ViewWait {
 public:
  // The arguments must outlive this object.
  ViewWait(config::Connections& connections, const config::Config& config, const config::View& view);
  ~ViewWait();
  ViewWait(const ViewWait&) = delete;
  ViewWait& operator=(const ViewWait&) = delete;

  // The view's record, if it has got there. It can be called again after a failure.
  std::optional<control::Record> poll();

 private:
  class Goal;

  config::Connections& connections_;
  const config::Config& config_;
  const config::View& view_;
  std::optional<Date> called_;
  std::unique_ptr<Goal> goal_;
};

// Polls until the deadline, and returns nothing then.
std::optional<control::Record> wait_for_view(config::Connections& connections, const config::Config& config,
                                             const config::View& view, Duration timeout);

// As `wait --json` and /wait have it.
bson::Owned describe_coverage(const control::Record& record);

}  // namespace viewtide::admin
