#pragma once

#include <cstdio>
#include <memory>
#include <string>

namespace viewtide::state {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using FileLock = std::unique_ptr<std::FILE, CloseFile>;

// One view's part of the state folder, locked against other processes for as long as this object lives.
class Folder {
 public:
  // Throws HeldElsewhere if another process has the lock.
  Folder(const std::string& state_dir, const std::string& database, const std::string& view);

  // Stays the same across restarts. Leases belong to it, so a restart need not wait for its own lease to end.
  const std::string& identity() const { return identity_; }
  std::string store_path() const { return path_ + "/store"; }
  std::string scratch_path() const { return path_ + "/scratch"; }
  std::string spare_path() const { return path_ + "/spare"; }

  // Makes the folder again if someone has deleted it, and says whether it had to.
  bool restore();
  void remove();

 private:
  void open();

  std::string path_;
  FileLock lock_;
  std::string identity_;
};

// A directory that is empty at first and is removed with this object.
class ScratchDirectory {
 public:
  // A new one under the system's temporary directory.
  ScratchDirectory();
  explicit ScratchDirectory(std::string path);
  ~ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;

  const std::string& path() const { return path_; }

  // Removes those in the system's temporary directory whose process was killed.
  static void remove_abandoned();

 private:
  std::string path_;
  FileLock lock_;
};

void remove_directory(const std::string& path);

}  // namespace viewtide::state
