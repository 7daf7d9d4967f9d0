#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/time.h"
#include "bson/value.h"
#include "mongo/namespace.h"
#include "mongo/uri.h"

// What viewtide.toml says, checked and with every default filled in.
namespace viewtide::config {

enum class Strategy { delta, bucket, full };
enum class OnError { halt, quarantine };

std::string_view name_of(Strategy strategy);

// How much of a target a doubtful rescan may delete without being asked twice.
struct DeleteLimit {
  double share = 0.5;

  bool exceeded_by(int64_t deletes, int64_t rows) const {
    constexpr int64_t kAlwaysAllowed = 100;
    return deletes > kAlwaysAllowed && static_cast<double>(deletes) > share * static_cast<double>(rows);
  }
};

// How far before the mark a refresh starts reading: a duration for times, a number for a sequence.
using Lookback = std::variant<Duration, double>;

// A collection in which the application notes each document that it deletes.
struct Tombstones {
  mongo::Namespace collection;
  std::string id;  // the field with the deleted document's _id
  std::string watermark;
};

// How a source is followed when it is not by a change stream.
struct Watermark {
  std::string field;
  std::optional<Lookback> lookback;                       // unset: two minutes for times, none for a sequence
  std::optional<Duration> sweep = std::chrono::hours(1);  // zero for "always", unset for "never"
  std::optional<Tombstones> tombstones;
};

struct View {
  std::string name;
  std::string defined_at;   // file:line, for messages
  mongo::Namespace source;  // has no collection when the pipeline starts with $documents
  mongo::Namespace target;
  bson::Owned pipeline;  // without a closing $merge or $out
  bson::Owned options;   // aggregate's second argument
  // Every collection that the pipeline reads, the source first.
  std::vector<mongo::Namespace> reads;
  std::optional<std::string> source_view;  // the view whose target is the source, if there is one
  std::vector<std::string> key{"_id"};
  std::optional<Strategy> strategy;  // unset for "auto"
  std::vector<bson::Owned> indexes;
  std::optional<Duration> max_lag;
  DeleteLimit max_delete;
  OnError on_error = OnError::halt;
  std::optional<Watermark> watermark;
  std::optional<std::string> time_field;
  std::optional<Duration> freeze_after;
  size_t batch_size = 1'000'000;
  std::optional<int64_t> max_documents_per_second;
};

struct Config {
  mongo::Uri uri;
  std::optional<mongo::Uri> target_uri;  // unset when it is the same as `uri`
  std::string database;
  std::string state_dir;
  Duration lease{15'000};
  // A view comes after every view whose target it reads.
  std::vector<View> views;
};

// Reads the file and the VIEWTIDE_* variables. Throws UsageError, naming the file and the line.
Config load(const std::string& path);

}  // namespace viewtide::config
