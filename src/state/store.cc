#include "state/store.h"

#include <fmt/core.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/perf_context.h>
#include <rocksdb/snapshot.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <utility>

#include "base/bytes.h"
#include "base/open_files.h"
#include "state/layout.h"

namespace viewtide::state {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20U;
// From this size a batch is cheaper as table files of its own than through the log and the memtable.
constexpr size_t kIngestedBytes = 2 * kMebibyte;
// Each opening replays the log. A short one is not worth a table file, and a long one is not worth the wait.
constexpr uint64_t kShortLog = kMebibyte / 8;
constexpr uint64_t kLongLog = kMebibyte;
// A seek searches every table file, and so costs about as much as this many steps.
constexpr int kMostStepsBeforeSeek = 32;

void check(const rocksdb::Status& status, const std::string& path) {
  if (status.ok()) return;
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound() || status.IsInvalidArgument() ||
      status.IsNotSupported()) {
    throw Damaged(fmt::format("the local state in {} is damaged ({})", path, status.ToString()));
  }
  throw LocalFailure(fmt::format(
      "cannot use the local state in {} ({}). {}; the next refresh goes on from where this one stopped", path,
      status.ToString(), advice_on_opening("Check the disk's free space and permissions")));
}

std::string joined(KeyParts parts) {
  std::string key;
  for (const std::string_view part : parts) key += part;
  return key;
}

// The least key above all that start with `prefix`. Every prefix holds a table's letter, so there is one.
std::string end_of(std::string prefix) {
  while (prefix.back() == '\xFF') prefix.pop_back();
  prefix.back() = static_cast<char>(static_cast<unsigned char>(prefix.back()) + 1);
  return prefix;
}

class NoLog : public rocksdb::Logger {
 public:
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
  void Logv(rocksdb::InfoLogLevel /*level*/, const char* /*format*/, va_list /*arguments*/) override {}
};

// RocksDB passes over a hole in its log, such as a file that is gone or was cut short, and replays what
// follows it. So each commit both states the number of commits and adds one to a tally, and after a hole the
// two differ.
const std::string kCommitsStated = prefix(Table::commits) + "stated";
const std::string kCommitsTallied = prefix(Table::commits) + "tallied";

const std::string kErasedKeysMet = prefix(Table::commits) + "erased";

std::string encoded(uint64_t count) {
  std::string bytes;
  append_little_endian(bytes, count);
  return bytes;
}

uint64_t decoded(std::string_view count) { return count.empty() ? 0 : ByteReader(count).number<uint64_t>(); }

class Addition : public rocksdb::AssociativeMergeOperator {
 public:
  bool Merge(const rocksdb::Slice& /*key*/, const rocksdb::Slice* before, const rocksdb::Slice& more,
             std::string* sum, rocksdb::Logger* /*log*/) const override {
    *sum = encoded((before == nullptr ? 0 : decoded(before->ToStringView())) + decoded(more.ToStringView()));
    return true;
  }

  const char* Name() const override { return "ViewtideAddition"; }
};

// Bloom filters spare each read a search of the small files that recent refreshes have left. In a large file,
// with a cold cache, reading one costs as much as reading the block that it might spare.
enum class Filters { none, bloom };

rocksdb::Options make_options(Filters filters) {
  rocksdb::BlockBasedTableOptions table;
  // Reads are scattered and few blocks are read twice, so a larger cache would only cost page faults.
  table.block_cache = rocksdb::NewLRUCache(2 * kMebibyte, 0);
  table.block_size = 2048;
  table.enable_index_compression = false;
  // In partitions, so that the memory held does not grow with the file.
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  // A file's whole index is in memory while it is written, and long keys tend to start alike.
  table.index_block_restart_interval = 8;
  if (filters == Filters::bloom) table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));

  rocksdb::Options options;
  options.create_if_missing = true;
  options.merge_operator = std::make_shared<Addition>();
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.optimize_filters_for_hits = true;  // the oldest file gets none
  options.compression = rocksdb::kLZ4Compression;
  options.write_buffer_size = std::max(2 * kMebibyte, memory_share(16 * kMebibyte));
  // Changes are scattered over all keys, so levels would rewrite everything for each few of them.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.compaction_options_universal.size_ratio = 30;
  // Measured against the oldest run, which is a lone checkpoint, this rule would rewrite a new store whole.
  options.compaction_options_universal.max_size_amplification_percent = INT32_MAX;
  options.level0_file_num_compaction_trigger = 14;
  // A build adds up to three files with each commit, and should go on while a long compaction runs.
  options.level0_slowdown_writes_trigger = 48;
  options.level0_stop_writes_trigger = 64;
  options.info_log = std::make_shared<NoLog>();
  // Most runs are short, so opening does as little as it can.
  options.avoid_flush_during_recovery = true;
  options.skip_stats_update_on_db_open = true;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.allow_fallocate = false;
  return options;
}

// A table file that is written outside the store, to be moved into it.
class IncomingFile {
 public:
  IncomingFile(const rocksdb::Options& options, std::string path)
      : path_(std::move(path)), writer_({}, options, nullptr, /*invalidate_page_cache=*/false) {
    // After a crash it may be a link to a live table file.
    options.env->DeleteFile(path_).PermitUncheckedError();
  }

  Batch::Visit writer() {
    return [this](std::string_view key, Batch::Value value) {
      if (std::exchange(empty_, false)) check(writer_.Open(path_), path_);
      check(value ? writer_.Put(key, *value) : writer_.Delete(key), path_);
    };
  }

  // RocksDB takes no empty file.
  void finish_into(std::vector<std::string>& files) {
    if (!empty_) check(writer_.Finish(), files.emplace_back(path_));
  }

 private:
  std::string path_;
  rocksdb::SstFileWriter writer_;
  bool empty_ = true;
};

}  // namespace

struct Scan::Position {
  std::string path;
  std::string prefix;
  std::string end;
  rocksdb::Slice end_slice{end};
  rocksdb::Slice start_slice{prefix};
  std::atomic<uint64_t>* erased_keys_met = nullptr;
  bool descends = false;
  std::unique_ptr<rocksdb::Iterator> iterator;
  int steps_before_seek = kMostStepsBeforeSeek;  // shrinks while the keys sought are far apart

  void move(const auto& how) {
    const uint64_t& skipped = rocksdb::get_perf_context()->internal_delete_skipped_count;
    const uint64_t before = skipped;
    how(*iterator);
    if (skipped != before) *erased_keys_met += skipped - before;
  }
};

Scan::Scan(std::unique_ptr<Position> position) : position_(std::move(position)) {}
Scan::Scan(Scan&& other) noexcept = default;
Scan::~Scan() = default;

bool Scan::valid() const {
  if (position_->iterator->Valid()) return true;
  check(position_->iterator->status(), position_->path);
  return false;
}

void Scan::next() {
  position_->move([&](rocksdb::Iterator& at) { position_->descends ? at.Prev() : at.Next(); });
}

void Scan::skip_to(std::string_view key) {
  const auto arrived = [&] { return !valid() || this->key() >= key; };
  for (int steps = position_->steps_before_seek; steps > 0 && !arrived(); --steps) next();
  if (arrived()) {
    position_->steps_before_seek = std::min(2 * position_->steps_before_seek, kMostStepsBeforeSeek);
    return;
  }
  position_->steps_before_seek = std::max(position_->steps_before_seek / 2, 1);
  position_->move([&](rocksdb::Iterator& at) { at.Seek(joined({position_->prefix, key})); });
}

bool Scan::is_leaping() const { return position_->steps_before_seek == 1; }

std::string_view Scan::key() const {
  return position_->iterator->key().ToStringView().substr(position_->prefix.size());
}

std::string_view Scan::value() const { return position_->iterator->value().ToStringView(); }

struct Store::Database {
  std::string path;
  rocksdb::Options options = make_options(Filters::bloom);
  std::unique_ptr<rocksdb::DB> db;

  uint64_t commits = 0;
  std::atomic<uint64_t> erased_keys_met = 0;  // by scans, since the last compaction for their sake
  std::atomic<bool> is_closing = false;
  std::future<rocksdb::Status> compaction;

  void write(Batch& writes, rocksdb::WriteBatch batch = rocksdb::WriteBatch()) {
    check(batch.Put(kCommitsStated, encoded(++commits)), path);
    check(batch.Merge(kCommitsTallied, encoded(1)), path);
    check(batch.Put(kErasedKeysMet, encoded(erased_keys_met)), path);
    writes.drain([&](std::string_view key, Batch::Value value) {
      check(value ? batch.Put(key, *value) : batch.Delete(key), path);
    });
    check(db->Write({}, &batch), path);
  }

  // RocksDB holds all the values of a call at once, so calls grow only while the values have been small.
  void get_each(std::string_view prefix, std::span<const std::string> keys,
                std::span<std::optional<std::string>> values, size_t room) const {
    constexpr size_t kMostAtOnce = 64;
    rocksdb::ReadOptions how;
    how.fill_cache = false;  // sorted keys do not come back to a block, and fresh memory costs page faults
    size_t largest = 1;
    for (size_t done = 0; done < keys.size() && room >= largest;) {
      const auto some =
          keys.subspan(done, std::min({kMostAtOnce, keys.size() - done, done + 1, room / largest}));
      std::vector<std::string> whole(some.size());
      std::ranges::transform(some, whole.begin(), [&](const std::string& key) {
        return joined({prefix, key});
      });
      const std::vector<rocksdb::Slice> slices(whole.begin(), whole.end());
      std::vector<rocksdb::PinnableSlice> found(some.size());
      std::vector<rocksdb::Status> statuses(some.size());
      db->MultiGet(how, db->DefaultColumnFamily(), some.size(), slices.data(), found.data(), statuses.data(),
                   /*sorted_input=*/true);
      for (size_t i = 0; i < some.size(); ++i) {
        if (!statuses[i].IsNotFound()) check(statuses[i], path);
        values[done++] = found[i].ToString();
        largest = std::max(largest, found[i].size());
        room -= std::min(room, found[i].size());
      }
    }
  }

  void start_flush_of_log_over(uint64_t most_bytes) const {
    constexpr size_t kMostFiles = 16;
    rocksdb::VectorLogPtr logs;
    check(db->GetSortedWalFiles(logs), path);
    uint64_t bytes = 0;
    for (const auto& log : logs) bytes += log->SizeFileBytes();
    rocksdb::FlushOptions in_background;
    in_background.wait = false;
    if (bytes > most_bytes || logs.size() > kMostFiles) check(db->Flush(in_background), path);
  }

  void ingest(Batch& writes) const {
    const rocksdb::Options for_large_files = make_options(Filters::none);
    IncomingFile lower(for_large_files, path + "/incoming");
    IncomingFile upper(for_large_files, path + "/incoming-upper");
    writes.drain(lower.writer(), upper.writer());
    std::vector<std::string> files;
    lower.finish_into(files);
    upper.finish_into(files);
    // The files are durable at once, and must not outlast the commits before them, so those go to a table
    // file too.
    check(db->Flush({}), path);
    // Under a snapshot the files get the newest sequence number. Otherwise universal compaction in RocksDB 7
    // can give them one below that of the values which they replace.
    const rocksdb::ManagedSnapshot snapshot(db.get());
    rocksdb::IngestExternalFileOptions how;
    how.move_files = true;
    how.write_global_seqno = false;
    check(db->IngestExternalFile(files, how), path);
  }
};

Store::Store(std::string path) : database_(std::make_unique<Database>()) {
  database_->path = std::move(path);
  rocksdb::DB* opened = nullptr;
  check(rocksdb::DB::Open(database_->options, database_->path, &opened), database_->path);
  database_->db.reset(opened);
  database_->erased_keys_met = decoded(get({kErasedKeysMet}).value_or(""));
  database_->commits = decoded(get({kCommitsStated}).value_or(""));
  if (database_->commits != decoded(get({kCommitsTallied}).value_or(""))) {
    check(rocksdb::Status::Corruption("a part of its log is missing"), database_->path);
  }
}

Store::~Store() { database_->is_closing = true; }

std::optional<std::string> Store::get(KeyParts key) const {
  std::string value;
  const rocksdb::Status status = database_->db->Get({}, joined(key), &value);
  if (status.IsNotFound()) return std::nullopt;
  check(status, database_->path);
  return value;
}

std::vector<std::string> Store::get_sorted(std::string_view prefix, std::span<const std::string> keys) const {
  std::vector<std::string> values;
  values.reserve(keys.size());
  for (auto& value : get_some_sorted(prefix, keys, SIZE_MAX)) values.push_back(std::move(value).value());
  return values;
}

std::vector<std::optional<std::string>> Store::get_some_sorted(std::string_view prefix,
                                                               std::span<const std::string> keys,
                                                               size_t most_bytes) const {
  // Most of the time goes into unpacking blocks, and the server needs its core only for a part of it.
  constexpr size_t kWorthTwoThreads = 100;
  std::vector<std::optional<std::string>> values(keys.size());
  const size_t half = keys.size() < kWorthTwoThreads ? 0 : keys.size() / 2;
  auto lower = std::async(half == 0 ? std::launch::deferred : std::launch::async,
                          [&] { database_->get_each(prefix, keys.first(half), values, most_bytes / 2); });
  database_->get_each(prefix, keys.subspan(half), std::span(values).subspan(half), most_bytes / 2);
  lower.get();
  return values;
}

Scan Store::open_scan(KeyParts prefix) const {
  const std::string start = joined(prefix);
  auto position = std::make_unique<Scan::Position>(database_->path, start, end_of(start));
  position->erased_keys_met = &database_->erased_keys_met;
  rocksdb::ReadOptions how;
  how.iterate_lower_bound = &position->start_slice;
  how.iterate_upper_bound = &position->end_slice;
  position->iterator.reset(database_->db->NewIterator(how));
  return Scan(std::move(position));
}

Scan Store::scan(KeyParts prefix, std::string_view from) const {
  Scan scan = open_scan(prefix);
  scan.position_->move([&](rocksdb::Iterator& at) { at.Seek(joined({scan.position_->prefix, from})); });
  return scan;
}

Scan Store::scan_back(KeyParts prefix, std::string_view before) const {
  Scan scan = open_scan(prefix);
  scan.position_->descends = true;
  scan.position_->move([&](rocksdb::Iterator& at) {
    at.SeekForPrev(joined({scan.position_->prefix, before}));
  });
  if (scan.valid() && scan.key() == before) scan.next();
  return scan;
}

void Store::commit() {
  if (batch_.empty()) return;
  if (batch_.bytes() >= kIngestedBytes) {
    database_->ingest(batch_);
  } else {
    database_->write(batch_);
  }
}

void Store::commit_if_large() {
  if (batch_.is_large()) commit();
}

void Store::commit_erasing(const std::string& prefix, std::optional<std::string_view> through) {
  rocksdb::WriteBatch erasure;
  const std::string end = through ? joined({prefix, *through}) + '\0' : end_of(prefix);
  check(erasure.DeleteRange(prefix, end), database_->path);
  database_->write(batch_, std::move(erasure));
}

void Store::sync() { check(database_->db->SyncWAL(), database_->path); }

void Store::start_flushing_log() { database_->start_flush_of_log_over(kShortLog); }

void Store::compact_if_worthwhile() {
  constexpr uint64_t kFewest = 50'000;
  Database& database = *database_;
  if (database.compaction.valid()) {
    if (database.compaction.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    check(database.compaction.get(), database.path);
  }
  uint64_t keys = 0;
  if (database.erased_keys_met < kFewest ||
      !database.db->GetIntProperty("rocksdb.estimate-num-keys", &keys) || database.erased_keys_met < keys) {
    return;
  }
  database.erased_keys_met = 0;
  batch_.put({kErasedKeysMet}, encoded(0));
  commit();
  database.compaction = std::async(std::launch::async, [&database] {
    rocksdb::CompactRangeOptions how;
    how.canceled = &database.is_closing;
    return database.db->CompactRange(how, nullptr, nullptr);
  });
}

void Store::finish_flushing_log() {
  if (database_->compaction.valid()) check(database_->compaction.get(), database_->path);
  database_->start_flush_of_log_over(kLongLog);
  rocksdb::DB& db = *database_->db;
  // Closing would abandon a compaction, and each short run after this one would begin it again. Pausing
  // waits.
  check(db.PauseBackgroundWork(), database_->path);
  check(db.ContinueBackgroundWork(), database_->path);
}

}  // namespace viewtide::state
