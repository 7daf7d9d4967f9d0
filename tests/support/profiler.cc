#include "support/profiler.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/shell_parser.h"
#include "mongo/cursor.h"

namespace viewtide::test {
namespace {

using bson::parse_value;

// A shard gets the filter merged with the user's own.
bool lists_ids(bson::Value filter) {
  return filter["_id"]["$in"].present() || filter["_id"]["$eq"].present() ||
         filter["$alwaysFalse"].present() ||
         std::ranges::any_of(bson::elements_of(filter[filter["$or"].present() ? "$or" : "$and"]), lists_ids);
}

// A $limit leads to rows of our own, or in a clustered collection to a $lookup of each _id.
bool evaluates_unlisted_documents(bson::Value first_stage) {
  return first_stage.present() &&
         !one_of(first_stage.first_name(), {"$documents", "$limit", "$mergeCursors"}) &&
         !lists_ids(first_stage["$match"]);
}

void add(Work& work, bson::Value entry) {
  const bool continued = entry["originatingCommand"].present();
  const bson::Value first_stage = entry[continued ? "originatingCommand" : "command"]["pipeline"].first();
  const std::string_view name = entry["ns"].as_string();
  const std::string_view collection = name.substr(name.find('.') + 1);
  const int64_t examined = std::max(entry["docsExamined"].as_int64(), entry["keysExamined"].as_int64());
  // A router hands its shards the stages that a change stream is made of.
  if (first_stage.first_name() == "$changeStream" ||
      first_stage.first_name().starts_with("$_internalChangeStream")) {
    work.streams_opened += entry["op"].as_string() == "command" ? 1 : 0;
  } else if (collection == "v") {
    work.target_writes +=
        entry["ninserted"].as_int64() + entry["nMatched"].as_int64() + entry["ndeleted"].as_int64();
  } else if (collection.starts_with("_viewtide.")) {
    work.own_inserts += entry["ninserted"].as_int64();
  } else {
    work.rows_evaluated += first_stage.first_name() == "$documents" ? entry["nreturned"].as_int64() : 0;
    work.input_reads += examined;
    work.scans += evaluates_unlisted_documents(first_stage) ? 1 : 0;
    work.source_reads += collection == "src" ? examined : 0;
    work.source_queries += collection == "src" ? 1 : 0;
  }
}

}  // namespace

Profiler::Profiler(harness::Cluster& cluster, const std::string& database) {
  for (const std::string& uri : cluster.shard_uris()) {
    logs_.push_back(
        {{*shards_.emplace_back(std::make_unique<mongo::Client>(mongo::Uri(uri + "&appName=harness"))),
          database}});
  }
  if (logs_.empty()) logs_.push_back({{cluster.client(), database}});
  for (const Log& log : logs_) {
    log.database.run(parse_value("{ create: 'system.profile', capped: true, size: 200000000 }"));
    log.database.run(parse_value("{ profile: 1, filter: { appName: 'viewtide' } }"));
  }
}

Profiler::~Profiler() {
  try {
    for (const Log& log : logs_) log.database.run(parse_value("{ profile: 0 }"));
  } catch (const Error&) {  // the test may have left the server unusable on purpose
  }
}

Work Profiler::take_work() {
  Work work;
  for (Log& log : logs_) {
    const bson::Owned query = bson::doc({{"find", "system.profile"}, {"skip", log.taken}});
    mongo::Cursor(log.database.client(), log.database.name(), query).for_each([&](bson::Value entry) {
      ++log.taken;
      add(work, entry);
    });
  }
  return work;
}

}  // namespace viewtide::test
