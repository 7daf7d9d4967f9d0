#include "service/standby.h"

namespace viewtide::service {

Standby Standby::refused(const config::Config& settings, const preflight::Preflight& checked) {
  const plan::Plan& plan = checked.source.plan;
  const auto& record = checked.target_info.record;
  Standby standby(kNever);
  standby.has_same_definition_ = record && record->definition == plan.definition;
  standby.keeps_state_ = standby.has_same_definition_ && settings.standby == config::Standby::warm &&
                         plan.delta() != nullptr && plan.sweeps_every_watermark();
  return standby;
}

Standby Standby::aside(Duration until) {
  Standby standby(until);
  standby.is_aside_ = true;
  return standby;
}

bool Standby::should_try(const control::Surveyed& seen, Duration now) const {
  return now >= retry_at_ || (!is_aside_ && seen.running_lease().empty());
}

Duration Standby::time_left(Duration now) const {
  return std::min(retry_at_, keeps_state_ ? catch_up_at_ : kNever) - now;
}

// Until it is warm, it follows the holder's next publication at once.
void Standby::note_catch_up(bool is_warm, Duration now, Duration interval) {
  is_warm_ = is_warm;
  caught_up_at_ = is_warm || !error_.empty() ? now : -kNever;
  catch_up_at_ = now + interval;
}

}  // namespace viewtide::service
