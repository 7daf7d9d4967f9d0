#pragma once

#include <future>
#include <memory>

#include "control/record.h"
#include "preflight/inspection.h"
#include "state/folder.h"
#include "strategy/delta/local_state.h"

namespace viewtide::strategy {

// What a view has on this machine: its locked folder, and under `delta` the state in it.
class Workspace {
 public:
  enum class Use { one_refresh, many_refreshes };

  // Throws HeldElsewhere if another process has the folder.
  Workspace(const std::string& state_dir, const control::RecordId& id, Use use);

  const state::Folder& folder() const { return folder_; }
  bool stays_open() const { return use_ == Use::many_refreshes; }
  bool is_opening() const { return opening_.valid(); }
  bool is_open() const { return state_ != nullptr; }

  // Before each refresh. Makes the folder again if it is gone, and starts to open its store, if it has one,
  // in the background.
  void prepare();
  // Throws state::Damaged.
  LocalState& open(const preflight::SourceInfo& source, plan::JoinsRun joins = plan::JoinsRun::stored);
  void close();
  // Closes it so that it opens quickly.
  void put_away();
  void erase_state();
  // Moves a closed store on the same file system into the place of its own.
  void replace_state(const std::string& store_path);

 private:
  state::Folder folder_;
  Use use_;
  std::future<std::unique_ptr<state::Store>> opening_;
  std::unique_ptr<LocalState> state_;
};

}  // namespace viewtide::strategy
