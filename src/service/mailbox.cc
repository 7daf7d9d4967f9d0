#include "service/mailbox.h"

#include <utility>

namespace viewtide::service {

Mailbox::News Mailbox::take_news() {
  const std::lock_guard lock(mutex_);
  if (news_.needs_check) idle_.reset();
  return std::exchange(news_, {});
}

void Mailbox::note_look(bool paused, const std::optional<std::string>& lease) {
  const std::lock_guard lock(mutex_);
  if (!last_sighting_) return;
  last_sighting_->paused = paused;
  if (lease) last_sighting_->lease = *lease;
}

bool Mailbox::begin_refresh() {
  const std::lock_guard lock(mutex_);
  idle_.reset();
  return std::exchange(has_change_, false);
}

void Mailbox::end_refresh(std::optional<refresh::IdleView> idle) {
  const std::lock_guard lock(mutex_);
  idle_ = std::move(idle);
}

bool Mailbox::has_change() const {
  const std::lock_guard lock(mutex_);
  return has_change_;
}

void Mailbox::set_interests(Interests interests) {
  const std::lock_guard lock(mutex_);
  interests_ = interests;
}

// One turn is enough until the next refresh.
bool Mailbox::note_change() {
  const std::lock_guard lock(mutex_);
  return !std::exchange(has_change_, true) && interests_.changes;
}

// The first may differ from what the runner has seen for itself.
bool Mailbox::note_sighting(Sighting sighting, bool may_yield) {
  const std::lock_guard lock(mutex_);
  const auto differs = [&](auto Sighting::*part) {
    return !last_sighting_ || (*last_sighting_).*part != sighting.*part;
  };
  const bool yields = may_yield && interests_.is_working;
  const bool needs_check = differs(&Sighting::layout);
  const bool needs_look = needs_check || differs(&Sighting::paused) || differs(&Sighting::job) ||
                          differs(&Sighting::lease) || yields;
  const bool was_published = differs(&Sighting::version);
  news_.needs_check |= needs_check;
  news_.needs_look |= needs_look;
  news_.was_published |= was_published;
  news_.standby_load = sighting.standby_load;
  last_sighting_ = std::move(sighting);
  return needs_look || (was_published && interests_.publications);
}

bool Mailbox::note_survey_error(std::string error) {
  const std::lock_guard lock(mutex_);
  return std::exchange(news_.survey_error, std::move(error)).empty();
}

void Mailbox::ask_for_look() {
  const std::lock_guard lock(mutex_);
  news_.needs_look = true;
}

void Mailbox::ask_for_check() {
  const std::lock_guard lock(mutex_);
  news_.needs_look = news_.needs_check = true;
}

Mailbox::Interests Mailbox::interests() const {
  const std::lock_guard lock(mutex_);
  return interests_;
}

std::optional<refresh::IdleView> Mailbox::idle_view() const {
  const std::lock_guard lock(mutex_);
  return interests_.is_working && !has_change_ && !news_.needs_check ? idle_ : std::nullopt;
}

}  // namespace viewtide::service
