#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "control/quarantine.h"
#include "detect/provenance.h"
#include "mongo/catalog.h"
#include "plan/target/ownership.h"

// A view's document in _viewtide.views, in the target's database.
namespace viewtide::control {

// Raise this with any change to a _viewtide.* document that an older release would misread, and migrate.
constexpr int32_t kRecordFormat = 1;
// Of the record of a view that owns only a part of its target, or has a feed. A release that knows only 1
// would take the whole target, and add no entries.
constexpr int32_t kExtendedRecordFormat = 2;

// Which view's records: they are found by the view's name, in its target's database.
struct RecordId {
  std::string database;
  std::string view;

  static RecordId of(const config::View& view) { return {view.target.database, view.record_name}; }
  mongo::Namespace collection(std::string_view kind) const {
    return {database, "_viewtide." + std::string(kind)};
  }
};

// What the target's rows were made from. Each write of rows sets it, in the same transaction.
struct Contents {
  std::string target;
  std::string target_uuid;
  std::string definition;
  std::string inputs;   // the identity of the cluster and of each collection read
  std::string version;  // of the local state that the rows came from; new for each round of publishing

  bool staged = false;  // the collection with that UUID may not have been given the target's name yet
  detect::Provenance of_inputs;
  detect::Provenance of_target;
  plan::Ownership owns;  // with every path that the view may have written, and has not cleared since

  bson::Owned to_bson() const;
};

// Nothing that the view reads has changed after the first of these times, up to the second.
struct IdleSpan {
  bson::Timestamp from;
  bson::Timestamp to;
};

// How far a view's feed has come. Every change of a row since its `start` has an entry, unless it has ended.
struct FeedState {
  int64_t origin = 0;  // the first `start` that it has had
  int64_t start = 0;   // what its first entry has as `previous`
  int64_t last = 0;    // the id of its latest entry, or else `start`
  std::vector<std::string> key;
  bool has_ended = false;

  bson::Owned to_bson() const;
  static std::optional<FeedState> from_bson(bson::Value stored);
};

// The last time that a view which had been built read its whole source again.
struct PastRescan {
  Date at;
  std::string reason;
};

struct Record {
  std::string state;  // as last written; a "fresh" view is stale once stale_at has passed
  std::string error;
  std::optional<Date> as_of;
  std::optional<Date> stale_at;
  std::optional<Date> refreshed_at;   // as `as_of`, but not held back by upstream views; schedules go by it
  std::optional<Date> instant;        // what $$NOW stands for in its rows
  std::optional<Date> next_boundary;  // no row is due to change before this, and one is soon after

  int64_t epoch = 0;     // raised by each taking of the lease
  int64_t sequence = 0;  // raised by each fenced write

  std::string target;
  std::string strategy;
  std::string strategy_reason;
  plan::Footprint footprint;  // as last tried
  std::string definition;     // the one last tried, which the contents may not have reached
  std::string as_written;
  Date defined_at;
  bool adopting = false;
  std::vector<bson::Owned> indexes;  // the ones that we created

  Contents contents;
  bson::Owned checkpoint;
  IdleSpan idle;              // the last by which the checkpoint has moved with no refresh
  bson::Owned followed;       // how far the target itself has been followed
  std::string input_indexes;  // a digest of those that the result depended on
  bool finished = false;      // no round of publishing has been left unfinished
  bool merging = false;       // a $merge may still be running
  std::vector<Rejection> quarantine;
  std::optional<Date> swept_at;
  std::optional<Date> reconciled_at;
  bson::Owned odd_stamps;  // { missing, other_type, future }, under a watermark
  bson::Owned freezing;    // { shape, cutoff }, once the view has frozen rows
  int64_t late_changes = 0;
  bson::Owned backfill;  // { job, next } while one is unfinished
  // How often the source has been read again for changes that may have been missed. Local state that was
  // built before the last time may still lack them.
  int64_t repairs = 0;
  std::optional<PastRescan> last_rescan;
  std::optional<FeedState> feed;

  bool has_live_feed() const { return feed && !feed->has_ended; }

  static bool is_readable(bson::Value stored) { return stored["format"].as_int64() <= kExtendedRecordFormat; }
  static Record from_bson(const std::string& database, bson::Value stored);

  // By name, so that a view still owns a target that was restored from a backup.
  bool owns(const mongo::Collection& collection) const {
    return contents.target == collection.name.collection &&
           (!contents.staged || contents.target_uuid == collection.uuid);
  }
};

// Throws if a newer release wrote it.
std::optional<Record> read_record(mongo::Client& client, const RecordId& id);

// For a record. Date::max() is stored as a date in the year 9999, and read back as it was.
Date storable(Date date);

// Also if it is of a newer format.
bool has_record(mongo::Client& client, const RecordId& id);

// The least of these dates among some views. Date::max() for none.
struct Freshness {
  Date as_of = Date::max();
  Date stale_at = Date::max();
  Date due_at = Date::max();  // the next run of a view that is on a cron schedule, and not failing

  bool has_no_upstream_view() const { return as_of == Date::max(); }
  void limit_to(const Freshness& other) {
    as_of = std::min(as_of, other.as_of);
    stale_at = std::min(stale_at, other.stale_at);
    due_at = std::min(due_at, other.due_at);
  }
  // Of a view with these upstream views, once it has read its inputs at `read_at`.
  Freshness of_reader(const config::View& view, config::Strategy strategy, Date read_at) const;
};
// Of the views, in any configuration file, that write what `reader` reads of these collections.
Freshness freshness_of_upstream(mongo::Client& client, const std::vector<mongo::Collection>& collections,
                                const std::string& view, const plan::Footprint& reader);

// A view, in any configuration file, that has claimed all or a part of a collection.
struct Writer {
  std::string view;
  plan::Footprint footprint;
  std::optional<plan::Ownership> written;  // what it has there now, if anything
  Freshness freshness;
  int64_t sequence = 0;

  static Writer from_bson(const std::string& database, bson::Value record);
  // Of a view that reads the collection.
  bool is_upstream_of(const std::string& reader, const plan::Footprint& reads) const;
};
// The query for their records.
bson::Owned claims_on(const std::vector<std::string>& collections);
std::vector<Writer> writers_of(mongo::Client& client, const std::string& database,
                               const std::vector<std::string>& collections);

// What a record has as its `target`, which a unique index gives one owner. A view that shares it adds its own
// name.
std::string claim_on(const std::string& view, const plan::Footprint& footprint);

void delete_record(mongo::Client& client, const RecordId& id);

// Shows a failure in `status`, unless a worker has taken the view since `epoch`. Never throws: the failure
// may well be that the server is out of reach. Returns whether there is a record at all, as far as it knows.
bool note_failure(mongo::Client& client, const RecordId& id, int64_t epoch, std::string_view state,
                  std::string_view error);

}  // namespace viewtide::control
