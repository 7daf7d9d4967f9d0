#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "state/batch.h"

namespace viewtide::state {

// The store's files fail their checks. The state is a cache, so the cure is to build it again.
class Damaged : public Error {
 public:
  using Error::Error;
};

// The committed entries under one prefix, in key order.
class Scan {
 public:
  Scan(Scan&& other) noexcept;
  ~Scan();

  bool valid() const;
  void next();
  // Moves forward to the first key that is not below `key`.
  void skip_to(std::string_view key);
  // Whether the keys that it has lately skipped to were far apart.
  bool is_leaping() const;
  // Without the prefix.
  std::string_view key() const;
  std::string_view value() const;

 private:
  friend class Store;
  struct Position;
  explicit Scan(std::unique_ptr<Position> position);

  std::unique_ptr<Position> position_;
};

// An ordered map on disk. Writes gather in one batch, and reads see them once it is committed. After a crash
// the store holds some prefix of the commits, each whole, and at least those made before the last sync.
// Throws Damaged, or LocalFailure where the disk fails. Not thread-safe.
class Store {
 public:
  explicit Store(std::string path);
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  std::optional<std::string> get(KeyParts key) const;
  // The values of sorted keys under one prefix, empty where there is none. Safe beside another thread's
  // calls.
  std::vector<std::string> get_sorted(std::string_view prefix, std::span<const std::string> keys) const;
  // The same, but once it has read about so many bytes, the other keys get nothing.
  std::vector<std::optional<std::string>> get_some_sorted(std::string_view prefix,
                                                          std::span<const std::string> keys,
                                                          size_t most_bytes) const;
  // Starts at the first key that is not below `from`.
  Scan scan(KeyParts prefix, std::string_view from = {}) const;

  // Starts at the last key that is below `before`, and descends. It cannot `skip_to`.
  Scan scan_back(KeyParts prefix, std::string_view before) const;

  Batch& batch() { return batch_; }
  void commit();
  // Commits if the batch has grown large, for writers that need no atomicity.
  void commit_if_large();
  // Commits a small batch, and with it erases what was committed under `prefix`: all of it, or from the
  // front through one key. Only for many keys, since each such call slows down reads until it is compacted
  // away.
  void commit_erasing(const std::string& prefix, std::optional<std::string_view> through = {});
  // Safe beside another thread's calls.
  void sync();

  // For a store that is opened for one refresh at a time. Starts to turn the log into a table file, in the
  // background. Safe beside another thread's calls.
  void start_flushing_log();
  // A scan steps over each erased key until a compaction drops it, which RocksDB does only as the store
  // grows. This starts one in the background once scans have wasted as much time as it takes.
  void compact_if_worthwhile();
  // Waits for both, and leaves no log that would hold up the next opening.
  void finish_flushing_log();

 private:
  struct Database;
  Scan open_scan(KeyParts prefix) const;
  std::unique_ptr<Database> database_;
  Batch batch_;
};

}  // namespace viewtide::state
