#pragma once

#include <functional>

#include "detect/read_point.h"
#include "publish/quarantine.h"

namespace viewtide::refresh {

// Runs a view's pipeline from scratch, as `full` and `verify` do.
class WholeRun {
 public:
  // `after` are more stages, for the end of the plan's whole pipeline. All references must outlive this
  // object.
  WholeRun(detect::ReadPoint& point, const config::View& view, const plan::Plan& plan,
           publish::Quarantine& quarantine, bson::Owned after = {})
      : point_(point), view_(view), plan_(plan), quarantine_(quarantine), after_(std::move(after)) {}

  // Runs `work`, which calls for_each_row, and runs it again from its start whenever that has to start over:
  // without a snapshot once one has expired, and without the documents that have gone into quarantine.
  static void until_done(const std::function<void()>& work);

  // Calls `visit(origin, row)` for each row, where the origin may be missing, and returns their number.
  int64_t for_each_row(const std::function<void(bson::Value, bson::Value)>& visit);

 private:
  struct StartOver : std::exception {};
  bool quarantine_culprits();

  detect::ReadPoint& point_;
  const config::View& view_;
  const plan::Plan& plan_;
  publish::Quarantine& quarantine_;
  bson::Owned after_;
};

}  // namespace viewtide::refresh
