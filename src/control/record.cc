#include "control/record.h"

#include <fmt/core.h>

#include <map>

#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::control {
namespace {

using bson::doc;

// Some drivers cannot read a document with a later year.
constexpr Date kLastStoredDate = std::chrono::sys_days(std::chrono::year(9999) / 1 / 1);

std::string text(bson::Value value) { return std::string(value.as_string()); }

std::optional<Date> optional_date(bson::Value value) {
  if (!value.is(bson::Type::date)) return std::nullopt;
  return value.as_date() >= kLastStoredDate ? Date::max() : value.as_date();
}

// No collection has a $ in its name.
std::string claimed_collection(bson::Value record) {
  const std::string_view claim = record["target"].as_string();
  return std::string(claim.substr(0, claim.find('$')));
}

plan::Footprint footprint_in(const std::string& database, bson::Value record) {
  return plan::Footprint::from_bson({database, claimed_collection(record)}, record["footprint"]);
}

bson::Owned find_record(mongo::Client& client, const RecordId& id, bson::Value filter) {
  return mongo::find_one(client, id.collection("views"), filter, doc("readConcern", doc("level", "local")));
}

}  // namespace

bson::Owned Contents::to_bson() const {
  return doc({{"target", target},
              {"targetUuid", target_uuid},
              {"definition", definition},
              {"inputs", inputs},
              {"version", version},
              {"staged", staged},
              {"ofInputs", of_inputs.to_bson()},
              {"ofTarget", of_target.to_bson()},
              {"owns", owns.is_whole_collection() ? bson::Owned() : owns.to_bson()}});
}

bson::Owned FeedState::to_bson() const {
  return doc({{"origin", origin},
              {"start", start},
              {"last", last},
              {"key", bson::array_of(key)},
              {"ended", has_ended}});
}

std::optional<FeedState> FeedState::from_bson(bson::Value stored) {
  if (stored.is_nullish()) return std::nullopt;
  FeedState feed{.origin = stored["origin"].as_int64(),
                 .start = stored["start"].as_int64(),
                 .last = stored["last"].as_int64(),
                 .has_ended = stored["ended"].is_truthy()};
  for (const bson::Field& field : stored["key"]) feed.key.push_back(text(field.value));
  return feed;
}

std::optional<Record> read_record(mongo::Client& client, const RecordId& id) {
  const bson::Owned stored = find_record(client, id, doc("_id", id.view));
  if (!stored.present()) return std::nullopt;
  if (!Record::is_readable(stored)) {
    throw Error(
        fmt::format("the view's record in {} was written by a newer release of Viewtide; upgrade this one",
                    id.collection("views").full_name()));
  }
  return Record::from_bson(id.database, stored);
}

Record Record::from_bson(const std::string& database, bson::Value stored) {
  const bson::Value contents = stored["contents"];
  const bson::Value rescan = stored["lastRescan"];
  const std::vector<bson::Value> indexes = bson::elements_of(stored["indexes"]);
  std::vector<Rejection> quarantine;
  for (const bson::Field& entry : stored["quarantine"]) {
    quarantine.push_back(Rejection::from_bson(entry.value));
  }
  return Record{
      .state = text(stored["state"]),
      .error = text(stored["error"]),
      .as_of = optional_date(stored["asOf"]),
      .stale_at = optional_date(stored["staleAt"]),
      .refreshed_at = optional_date(stored[stored["refreshedAt"].present() ? "refreshedAt" : "asOf"]),
      .instant = optional_date(stored["instant"]),
      .next_boundary = optional_date(stored["nextBoundary"]),
      .epoch = stored["epoch"].as_int64(),
      .sequence = stored["sequence"].as_int64(),
      .target = claimed_collection(stored),
      .strategy = text(stored["strategy"]),
      .strategy_reason = text(stored["strategyReason"]),
      .footprint = footprint_in(database, stored),
      .definition = text(stored["definition"]),
      .as_written = text(stored["asWritten"]),
      .defined_at = stored["definedAt"].as_date(),
      .adopting = stored["adopting"].is_truthy(),
      .indexes = {indexes.begin(), indexes.end()},
      .contents = {.target = text(contents["target"]),
                   .target_uuid = text(contents["targetUuid"]),
                   .definition = text(contents["definition"]),
                   .inputs = text(contents["inputs"]),
                   .version = text(contents["version"]),
                   .staged = contents["staged"].is_truthy(),
                   .of_inputs = detect::Provenance::from_bson(contents["ofInputs"]),
                   .of_target = detect::Provenance::from_bson(contents["ofTarget"]),
                   .owns = plan::Ownership::from_bson(contents["owns"])},
      .checkpoint = stored["checkpoint"],
      .idle = {stored["idle"]["from"].as_timestamp(), stored["idle"]["to"].as_timestamp()},
      .followed = stored["followed"],
      .input_indexes = text(stored["inputIndexes"]),
      .finished = stored["settled"].is_truthy(),
      .merging = stored["merging"].is_truthy(),
      .quarantine = std::move(quarantine),
      .swept_at = optional_date(stored["sweptAt"]),
      .reconciled_at = optional_date(stored["reconciledAt"]),
      .odd_stamps = stored["oddStamps"],
      .freezing = stored["freezing"],
      .late_changes = stored["lateChanges"].as_int64(),
      .backfill = stored["backfill"],
      .repairs = stored["repairs"].as_int64(),
      .last_rescan = rescan.present()
                         ? std::optional(PastRescan{rescan["at"].as_date(), text(rescan["reason"])})
                         : std::nullopt,
      .feed = FeedState::from_bson(stored["feed"])};
}

Date storable(Date date) { return std::min(date, kLastStoredDate); }

bool has_record(mongo::Client& client, const RecordId& id) {
  return find_record(client, id, doc("_id", id.view)).present();
}

// A view that sets no limit of its own may lag as much as what it reads.
Freshness Freshness::of_reader(const config::View& view, config::Strategy strategy, Date read_at) const {
  const Date covered = std::min(read_at, as_of);
  const config::Timetable times = view.timetable(strategy);
  const auto* cron = std::get_if<Cron>(&times);
  return {covered, std::min(view.stale_at(strategy, view.max_lag ? covered : read_at), stale_at),
          cron != nullptr ? cron->next_after(read_at) : Date::max()};
}

bool Writer::is_upstream_of(const std::string& reader, const plan::Footprint& reads) const {
  // It may be read through a MongoDB view, or from another cluster.
  if (std::ranges::count(reads.reads, footprint.target, &plan::Region::collection) == 0) return true;
  return (view != reader || footprint.target != reads.target) && reads.depends_on(footprint);
}

Freshness freshness_of_upstream(mongo::Client& client, const std::vector<mongo::Collection>& collections,
                                const std::string& view, const plan::Footprint& reader) {
  std::map<std::string, std::vector<std::string>> by_database;
  for (const mongo::Collection& collection : collections) {
    by_database[collection.name.database].push_back(collection.name.collection);
  }
  Freshness least;
  for (const auto& [database, names] : by_database) {
    for (const Writer& writer : writers_of(client, database, names)) {
      if (writer.is_upstream_of(view, reader)) least.limit_to(writer.freshness);
    }
  }
  return least;
}

Writer Writer::from_bson(const std::string& database, bson::Value record) {
  const bson::Value contents = record["contents"];
  const bool has_written = text(contents["target"]) == claimed_collection(record);
  return {
      text(record["_id"]),
      footprint_in(database, record),
      has_written ? std::optional(plan::Ownership::from_bson(contents["owns"])) : std::nullopt,
      {optional_date(record["asOf"]).value_or(Date::max()),
       optional_date(record["staleAt"]).value_or(Date::max()),
       text(record["error"]).empty() ? optional_date(record["dueAt"]).value_or(Date::max()) : Date::max()},
      record["sequence"].as_int64()};
}

bson::Owned claims_on(const std::vector<std::string>& collections) {
  bson::ArrayBuilder claims;
  claims.add(doc("target", doc("$in", bson::array_of(collections))));
  for (const std::string& name : collections) {
    claims.add(doc("target", doc({{"$gt", name + '$'}, {"$lt", name + '%'}})));
  }
  return doc("$or", claims.finish());
}

std::vector<Writer> writers_of(mongo::Client& client, const std::string& database,
                               const std::vector<std::string>& collections) {
  const bson::Owned query = doc({{"find", RecordId{database}.collection("views").collection},
                                 {"filter", claims_on(collections)},
                                 {"projection", doc("quarantine", 0)},
                                 {"readConcern", doc("level", "local")}});
  std::vector<Writer> writers;
  try {
    mongo::Cursor(client, database, query).for_each([&](bson::Value record) {
      writers.push_back(Writer::from_bson(database, record));
    });
  } catch (const mongo::Error& error) {
    // A user may be allowed to read single collections only.
    if (error.fault() != mongo::Fault::denied) throw;
  }
  return writers;
}

std::string claim_on(const std::string& view, const plan::Footprint& footprint) {
  return footprint.target.collection + (footprint.owns.is_whole_collection() ? "" : '$' + view);
}

void delete_record(mongo::Client& client, const RecordId& id) {
  const bson::Owned record = doc({{"q", doc("_id", id.view)}, {"limit", 1}});
  client.run_durably(
      id.database, doc({{"delete", id.collection("views").collection}, {"deletes", bson::array({record})}}));
}

bool note_failure(mongo::Client& client, const RecordId& id, int64_t epoch, std::string_view state,
                  std::string_view error) {
  constexpr int kMajorityTimeoutMilliseconds = 2000;
  if (client.was_unreachable()) return true;
  try {
    const bson::Owned reply = client.run_unconfirmed(
        id.database, doc({{"findAndModify", id.collection("views").collection},
                          {"query", doc({{"_id", id.view}, {"epoch", epoch}})},
                          {"update", doc("$set", doc({{"state", state}, {"error", error}}))},
                          {"maxTimeMS", kMajorityTimeoutMilliseconds}}));
    return !reply["value"].is_nullish() || find_record(client, id, doc("_id", id.view)).present();
  } catch (const mongo::Error&) {  // the caller reports the first failure
    return true;
  }
}

}  // namespace viewtide::control
