#include "strategy/workspace.h"

#include <filesystem>

namespace viewtide::strategy {

Workspace::Workspace(const std::string& state_dir, const control::RecordId& id, Use use)
    : folder_(state_dir, id.database, id.view), use_(use) {}

// A refresh begins by waiting for the server, which is when opening the store costs least.
void Workspace::prepare() {
  if (folder_.restore()) close();
  std::error_code unreadable;
  if (stays_open() || !std::filesystem::exists(folder_.store_path(), unreadable)) return;
  opening_ = std::async(std::launch::async,
                        [path = folder_.store_path()] { return std::make_unique<state::Store>(path); });
}

LocalState& Workspace::open(const preflight::SourceInfo& source, plan::JoinsRun joins) {
  if (state_) return *state_;
  state_ = std::make_unique<LocalState>(
      opening_.valid() ? opening_.get() : std::make_unique<state::Store>(folder_.store_path()),
      *source.plan.delta(), joins, source.row_key(), source.collation);
  return *state_;
}

void Workspace::close() {
  opening_ = {};
  state_.reset();
}

void Workspace::put_away() {
  const std::unique_ptr<LocalState> state = std::move(state_);
  if (!state) return;
  state->store().start_flushing_log();
  state->store().finish_flushing_log();
}

void Workspace::replace_state(const std::string& store_path) {
  erase_state();
  std::filesystem::rename(store_path, folder_.store_path());
}

void Workspace::erase_state() {
  close();
  state::remove_directory(folder_.store_path());
}

}  // namespace viewtide::strategy
