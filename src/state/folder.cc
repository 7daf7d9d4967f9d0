#include "state/folder.h"

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cctype>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/hash.h"
#include "base/open_files.h"

namespace viewtide::state {
namespace {

namespace fs = std::filesystem;

// Readable, and never a path, whatever the view is called.
std::string folder_name(const std::string& database, const std::string& view) {
  std::string name = view;
  for (char& letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0) letter = '_';
  }
  return name + "-" + to_hex(digest(database + "." + view).substr(0, 6));
}

// The state holds copies of the user's data.
void make_private_directory(const std::string& path) {
  fs::create_directories(fs::absolute(path).parent_path());
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST) return;
  throw fs::filesystem_error("cannot create", path, {errno, std::system_category()});
}

constexpr std::string_view kScratchPrefix = "viewtide-scratch-";

// Null if it cannot be opened, or another has it. The lock ends with its process, however that ends.
FileLock locked(const std::string& path) {
  FileLock file(std::fopen(path.c_str(), "re"));
  return file && flock(fileno(file.get()), LOCK_EX | LOCK_NB) == 0 ? std::move(file) : nullptr;
}

[[noreturn]] void fail_to_use(const std::string& path, std::string_view cause) {
  throw LocalFailure(fmt::format("cannot use the state folder {}: {}. {}", path, cause,
                                 advice_on_opening("Mend that, or set `state_dir`")));
}

}  // namespace

Folder::Folder(const std::string& state_dir, const std::string& database, const std::string& view)
    : path_(fs::path(state_dir) / folder_name(database, view)) {
  open();
}

bool Folder::restore() {
  if (std::error_code unreadable; fs::exists(path_ + "/identity", unreadable)) return false;
  open();
  return true;
}

void Folder::open() {
  try {
    make_private_directory(path_);
  } catch (const fs::filesystem_error& error) {
    fail_to_use(path_, error.code().message());
  }
  lock_.reset(std::fopen((path_ + "/identity").c_str(), "a+e"));
  if (!lock_) fail_to_use(path_, std::strerror(errno));
  if (flock(fileno(lock_.get()), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_to_use(path_, std::strerror(errno));
    throw HeldElsewhere(fmt::format("another process is using {}; wait for it to end", path_));
  }
  std::error_code ignored;
  fs::remove_all(spare_path(), ignored);  // left by a process that was killed
  identity_.resize(64);
  identity_.resize(std::fread(identity_.data(), 1, identity_.size(), lock_.get()));
  if (identity_.empty()) {
    identity_ = random_token();
    if (std::fputs(identity_.c_str(), lock_.get()) < 0 || std::fflush(lock_.get()) != 0) {
      fail_to_use(path_, std::strerror(errno));
    }
  }
  identity_ = to_hex(digest(identity_));  // text, even if the file was damaged
}

void Folder::remove() { remove_directory(path_); }

// A sweep may take a new directory for an abandoned one, in the moment before it is locked.
ScratchDirectory::ScratchDirectory() {
  while (!lock_ || !fs::exists(path_)) {
    path_ = fs::temp_directory_path() / (std::string(kScratchPrefix) + random_token());
    make_private_directory(path_);
    lock_ = locked(path_);
    if (!lock_ && errno != ENOENT && errno != EWOULDBLOCK) {
      throw fs::filesystem_error("cannot lock", path_, {errno, std::system_category()});
    }
  }
}

ScratchDirectory::ScratchDirectory(std::string path) : path_(std::move(path)) {
  remove_directory(path_);
  make_private_directory(path_);
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void ScratchDirectory::remove_abandoned() {
  std::error_code ignored;
  for (fs::directory_iterator entry(fs::temp_directory_path(ignored), ignored); entry != end(entry);
       entry.increment(ignored)) {
    if (!entry->path().filename().string().starts_with(kScratchPrefix)) continue;
    if (const FileLock lock = locked(entry->path())) fs::remove_all(entry->path(), ignored);
  }
}

void remove_directory(const std::string& path) { fs::remove_all(path); }

}  // namespace viewtide::state
