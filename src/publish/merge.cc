#include "publish/merge.h"

#include <fmt/core.h>

#include <thread>

#include "base/log.h"
#include "base/pause_point.h"
#include "bson/builder.h"
#include "mongo/cursor.h"
#include "plan/stage.h"

namespace viewtide::publish {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;

std::string tag_of(const control::RecordId& id) {
  return fmt::format("viewtide merge of {}.{}", id.database, id.view);
}

Owned fail_if(const Owned& condition, std::string_view complaint) {
  return doc("$match", doc("$expr", doc("$toInt", doc("$cond", array({condition, complaint, "1"})))));
}

// It must raise an error: with a filter instead, a late $merge would write the result of no documents.
Owned fail_after(Date deadline) {
  return fail_if(doc("$gt", array({"$$NOW", deadline})), "the lease has ended");
}

// $merge would put the current time in its place.
Owned fail_at_empty_timestamp() {
  const Owned values = doc("$map", doc({{"input", doc("$objectToArray", "$$ROOT")}, {"in", "$$this.v"}}));
  return fail_if(doc("$in", array({bson::Timestamp{}, values})), "a row has an empty Timestamp");
}

// The server does not write a replacement that changes nothing, but a new $$NOW would always be a change.
Owned when_matched(const RowFormat& format) {
  if (format.merger.now_fields().empty()) return "replace";
  const auto without_now = [&](Owned row) {
    for (const std::string& now_field : format.merger.now_fields()) {
      row = doc("$unsetField", doc({{"field", now_field}, {"input", row}}));
    }
    return row;
  };
  const Owned incoming = doc("$mergeObjects", array({doc("_id", "$_id"), "$$new"}));
  const Owned same = doc("$eq", array({without_now("$$ROOT"), without_now(incoming)}));
  return array({doc("$replaceWith", doc("$cond", array({same, "$$ROOT", incoming})))});
}

// Without `inprog` a user sees only their own operations, and through a router only those on that router.
std::vector<Owned> running_merges(mongo::Client& client, const control::RecordId& id) {
  for (const bool all_users : {true, false}) {
    const Owned pipeline =
        array({doc("$currentOp", doc({{"allUsers", all_users}, {"localOps", !all_users}})),
               doc("$match", doc("command.comment", tag_of(id))), doc("$project", doc("opid", 1))});
    try {
      return mongo::Cursor(client, "admin", mongo::aggregate_command({}, pipeline)).all();
    } catch (const mongo::Error& error) {
      if (error.fault() != mongo::Fault::denied) throw;
    }
  }
  log::warn(fmt::format(
      "{0}: the server refuses $currentOp, so a $merge of the refresh that was cut short may still be "
      "running. "
      "If it writes an old row, the next reconciliation or `viewtide verify --repair {0}` mends it",
      id.view));
  return {};
}

}  // namespace

Owned key_expression(const dataflow::RowKey& key) {
  bson::DocumentBuilder values;
  for (size_t i = 0; i < key.fields().size(); ++i) {
    values.add("f" + std::to_string(i), plan::null_if_missing("$" + key.fields()[i]));
  }
  return values.finish();
}

Owned named_key(const dataflow::RowKey& key, bson::Value numbered) {
  bson::DocumentBuilder named;
  size_t index = 0;
  for (const bson::Field& value : numbered) named.add(key.fields().at(index++), value.value);
  return named.finish();
}

Owned has_null_key(const dataflow::RowKey& key) {
  bson::ArrayBuilder tests;
  for (const std::string& field : key.fields()) {
    tests.add(doc("$eq", array({plan::null_if_missing("$" + field), nullptr})));
  }
  return doc("$or", tests.finish());
}

Merge::Merge(const control::Fence& fence, const mongo::Namespace& source, bson::Value pipeline,
             bson::Value options, const mongo::Namespace& target, const RowFormat& format)
    : deadline_(fence.lease().renew()), lease_length_(fence.lease().length()), database_(source.database) {
  bson::ArrayBuilder stages;
  stages.add(fail_after(deadline_)).add_all(pipeline);
  stages.add(doc("$match", doc("$expr", doc("$not", has_null_key(format.key())))));
  stages.add(fail_at_empty_timestamp());
  for (const std::string& now_field : format.merger.now_fields()) {
    stages.add(doc("$set", doc(now_field, format.now)));
  }
  stages.add(doc("$merge", doc({{"into", doc({{"db", target.database}, {"coll", target.collection}})},
                                {"on", bson::array_of(format.key().fields())},
                                {"whenMatched", when_matched(format)},
                                {"whenNotMatched", "insert"}})));
  command_ =
      mongo::aggregate_command(source, stages.finish(), bson::with(options, "comment", tag_of(fence.id())));
}

void Merge::run(mongo::Client& client) const {
  pause_point("merging");
  const Stopwatch watch;
  try {
    client.run_durably(database_, command_);
  } catch (const mongo::Error& error) {
    // The guard's own error looks like any other, and no document must be blamed for it.
    if (error.code() == mongo::code::kConversionFailure &&
        mongo::describe_deployment(client).now > deadline_ && watch.elapsed() < lease_length_) {
      throw ConcurrentChange("the lease ended before the $merge began");
    }
    throw;
  }
  pause_point("merged");
}

void stop_merges(mongo::Client& client, const control::RecordId& id) {
  const Stopwatch watch;
  for (auto running = running_merges(client, id); !running.empty(); running = running_merges(client, id)) {
    if (watch.elapsed() > client.majority_timeout()) {
      throw HeldElsewhere(
          "a $merge that an earlier worker sent is still running; try again when it has ended");
    }
    for (const Owned& operation : running) {
      try {
        client.run("admin", doc({{"killOp", 1}, {"op", operation["opid"]}}));
      } catch (const mongo::Error& error) {
        if (error.fault() != mongo::Fault::denied) throw;
      }
    }
    std::this_thread::sleep_for(Duration(20));
  }
}

}  // namespace viewtide::publish
