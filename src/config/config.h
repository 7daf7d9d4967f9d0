#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/cron.h"
#include "base/time.h"
#include "bson/value.h"
#include "mongo/namespace.h"
#include "mongo/uri.h"

// What viewtide.toml says, checked and with every default filled in.
namespace viewtide::config {

enum class Strategy { delta, bucket, full };
enum class OnError { halt, quarantine };

std::string_view name_of(Strategy strategy);

// How much of a target a rescan after an edit or a restore may delete without a person's consent.
struct DeleteLimit {
  double share = 0.5;

  bool operator==(const DeleteLimit&) const = default;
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

  bool operator==(const Tombstones&) const = default;
};

// How a source is followed when it is not by a change stream.
struct Watermark {
  std::string field;
  std::optional<Lookback> lookback;                       // unset: two minutes for times, none for a sequence
  std::optional<Duration> sweep = std::chrono::hours(1);  // zero for "always", unset for "never"
  std::optional<Tombstones> tombstones;

  bool sees_deletes() const { return sweep || tombstones; }

  bool operator==(const Watermark&) const = default;
};

// What becomes of a target's document for which the pipeline gives no row.
struct WhenAbsent {
  enum class Action { remove, keep, give_values };
  Action action = Action::remove;
  bson::Owned values;
  bool is_stated = false;  // the user has written it down, and so agrees to what it erases
  bool operator==(const WhenAbsent&) const = default;
};

// When `run` does a thing: whenever there is a change, never, at an interval, or at set times.
struct Continuous {
  bool operator==(const Continuous&) const = default;
};
struct Never {
  bool operator==(const Never&) const = default;
};
using Timetable = std::variant<Continuous, Never, Duration, Cron>;

struct View {
  std::string name;
  std::string record_name;  // the same, without a tenant's @DATABASE
  // Of a template; see config/tenants.h. Its namespaces have `any_tenant()` as their database.
  std::vector<std::string> databases;
  std::string defined_at;   // file:line, for messages
  mongo::Namespace source;  // has no collection when the pipeline starts with $documents
  mongo::Namespace target;
  bson::Owned pipeline;          // without a closing $merge or $out
  bson::Owned closing;           // that stage, if there was one
  bool has_own_cluster = false;  // the target is on that of `target_uri`
  bson::Owned options;           // aggregate's second argument
  // Every collection that the pipeline reads, the source first.
  std::vector<mongo::Namespace> reads;
  // These two are filled in by plan::link_views.
  std::optional<std::string> source_view;   // the view that makes the source's documents, if there is one
  std::vector<std::string> upstream_views;  // those that write what this one reads
  std::vector<std::string> key{"_id"};
  WhenAbsent when_absent;
  bson::Owned owns_rows;             // a query; missing if every document is the view's
  std::optional<Strategy> strategy;  // unset for "auto"
  std::vector<bson::Owned> indexes;
  std::optional<Timetable> refresh;  // unset where the strategy decides
  Timetable reconcile = std::chrono::hours(24);
  std::optional<Duration> max_lag;
  DeleteLimit max_delete;
  OnError on_error = OnError::halt;
  std::optional<Watermark> watermark;  // of the source
  std::map<mongo::Namespace, Watermark> joined_watermarks;
  std::optional<std::string> time_field;
  std::optional<Duration> freeze_after;
  std::optional<Duration> feed;  // how long its entries are kept
  size_t batch_size = 1'000'000;
  std::optional<int64_t> max_documents_per_second;

  bool is_template() const { return !databases.empty(); }
  // Unless there is only one tenant, no database has this name.
  std::string any_tenant() const;
  bool is_tenants() const { return name != record_name; }
  bool is_manual() const { return refresh && std::holds_alternative<Never>(*refresh); }
  Timetable timetable(Strategy chosen) const;
  bool is_continuous(Strategy chosen) const { return std::holds_alternative<Continuous>(timetable(chosen)); }
  // When rows that are as of that date turn stale; Date::max() if they never do.
  Date stale_at(Strategy chosen, Date as_of) const;
  bool operator==(const View&) const = default;
};

struct Address {
  std::string host;
  int port = 0;

  bool operator==(const Address&) const = default;
};

constexpr size_t kMostViews = 10'000;

// Whether a worker keeps local state for the views that others hold.
enum class Standby { warm, cold };

struct Config {
  mongo::Uri uri;
  std::optional<mongo::Uri> target_uri;  // unset when it is the same as `uri`
  std::string database;
  std::string state_dir;
  Duration lease{15'000};
  Standby standby = Standby::warm;
  size_t threads = 10;
  std::string timezone = "UTC";
  std::optional<Address> listen = Address{"127.0.0.1", 9184};
  // In the file's order, until plan::link_views puts each after those that it reads.
  std::vector<View> views;
  Stopwatch since_loaded;
};

// Reads the file and the VIEWTIDE_* variables. Throws UsageError, naming the file and the line.
enum class Server { needed, not_needed };
Config load(const std::string& path, Server server = Server::needed);

}  // namespace viewtide::config
