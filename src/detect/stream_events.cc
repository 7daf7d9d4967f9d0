#include "detect/stream_events.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "bson/builder.h"
#include "mongo/cursor.h"
#include "mongo/error.h"
#include "mongo/filters.h"

namespace viewtide::detect {

using bson::array;
using bson::doc;

namespace {

Change change_in(bson::Value event, const plan::Catalog& catalog, const plan::Plan& plan) {
  const std::string_view operation = event["operationType"].as_string();
  if (!event["documentKey"].present()) throw_replaced(event);
  Change change{.id = event["documentKey"]["_id"]};
  // A stream of one collection does not name it.
  const bson::Value named = event["ns"]["coll"];
  while (named.present() ? catalog.inputs.at(change.input).name.collection != named.as_string()
                         : plan.watermarks.at(change.input).has_value()) {
    ++change.input;
  }
  if (plan.bucket() == nullptr || operation == "insert") return change;
  change.before = event["fullDocumentBeforeChange"];
  if (!change.before.is(bson::Type::document)) {
    throw Discontinuity(Discontinuity::Kind::history,
                        "the pre-image of a changed document has expired or was never kept");
  }
  return change;
}

// The names alone, since values cost the server far more to send.
bson::Owned updated_paths() {
  const bson::Owned fields = doc("$objectToArray", "$updateDescription.updatedFields");
  return doc("$concatArrays",
             array({doc("$map", doc({{"input", fields}, {"in", "$$this.k"}})),
                    "$updateDescription.removedFields", "$updateDescription.truncatedArrays.field"}));
}

}  // namespace

bool UpdateFilter::takes(bson::Value event) const {
  if (!event["paths"].is(bson::Type::array)) return true;
  for (const auto& [index, value] : event["paths"]) {
    const std::string_view path = value.as_string();
    if (plan::is_touched(touching, path) && !plan::covers(outside, path) && !other_than.contains(path)) {
      return true;
    }
  }
  return any_removal && event["removes"].is_truthy();
}

StreamFilter StreamFilter::of(const plan::Catalog& catalog, const plan::Plan& plan) {
  StreamFilter filter;
  for (size_t input = 0; input < catalog.inputs.size() && plan.detection != plan::Detection::none; ++input) {
    filter.database = catalog.inputs[input].name.database;
    if (plan.watermarks[input]) continue;
    const std::string& name = *filter.collections.insert(catalog.inputs[input].name.collection).first;
    const UpdateFilter updates{.touching = plan.dependencies[input].read,
                               .other_than = plan.dependencies[input].dropped};
    if (updates != UpdateFilter{}) filter.updates.emplace(name, updates);
  }
  if (plan.bucket() != nullptr) {
    filter.pre_image.emplace(plan.bucket()->deciding_fields.begin(), plan.bucket()->deciding_fields.end());
  }
  // The pipeline does not read what the view writes, so its own updates are no changes of its input.
  if (const plan::Footprint& footprint = plan.writes.footprint; plan.writes.reads_target) {
    filter.updates[footprint.target.collection].outside = footprint.owns.paths;
  }
  filter.names_paths = !filter.updates.empty();
  return filter;
}

void StreamFilter::widen(const StreamFilter& other) {
  if (database.empty()) database = other.database;
  if (other.database != database) other_databases.insert(other.database);
  collections.insert(other.collections.begin(), other.collections.end());
  names_paths = names_paths || other.names_paths;
  if (!other.records.empty()) records = other.records;
  if (!other.pre_image || (pre_image && pre_image->empty())) return;
  if (!pre_image || other.pre_image->empty()) pre_image.emplace();
  pre_image->insert(other.pre_image->begin(), other.pre_image->end());
}

bool StreamFilter::covers(const StreamFilter& other) const {
  StreamFilter widened{
      .database = database, .pre_image = pre_image, .names_paths = names_paths, .records = records};
  widened.widen(other);
  return std::ranges::includes(collections, other.collections) &&
         (other.database == database || other_databases.contains(other.database)) &&
         widened.pre_image == pre_image && widened.names_paths == names_paths && widened.records == records;
}

bson::Owned StreamFilter::command(bson::Value start, int64_t batch_size) const {
  const bool of_cluster = !other_databases.empty();
  const bool several = of_cluster || collections.size() > 1 || !records.empty();
  const bson::Owned names = doc("$in", bson::array_of(collections));
  const bson::Owned filter =
      doc("$or", array({doc("ns.coll", names), doc("to.coll", names),
                        records.empty() ? bson::Owned()
                                        : doc({{"ns.coll", records}, {"txnNumber", doc("$exists", true)}}),
                        doc("operationType", doc("$in", array({"dropDatabase", "invalidate"})))}));
  bson::DocumentBuilder fields;
  fields.add("operationType", 1).add("documentKey", 1);
  if (several) fields.add("ns.coll", 1).add("to.coll", 1);
  if (of_cluster) fields.add("ns.db", 1).add("to.db", 1);
  if (names_paths) fields.add("paths", updated_paths());
  if (!records.empty()) {
    fields.add("transaction", array({"$lsid.id", "$txnNumber"}));
    fields.add("removes", doc("$ne", array({"$updateDescription.removedFields", array()})));
  }
  if (pre_image) {
    for (const std::string& field : *pre_image) fields.add("fullDocumentBeforeChange." + field, 1);
    if (pre_image->empty()) fields.add("fullDocumentBeforeChange", 1);
  }
  const bson::Owned options =
      bson::joined(start, doc({{"fullDocumentBeforeChange", pre_image ? "whenAvailable" : "off"},
                               {"allChangesForCluster", of_cluster ? true : bson::Owned()}}));
  const bson::Owned databases =
      doc("$in", bson::concatenated(array({database}), bson::array_of(other_databases)));
  const bson::Owned in_databases = doc("$or", array({doc("ns.db", databases), doc("to.db", databases)}));
  return mongo::aggregate_command(
      {database_of_command(), several ? "" : *collections.begin()},
      array({doc("$changeStream", options), of_cluster ? doc("$match", in_databases) : bson::Owned(),
             several ? doc("$match", filter) : bson::Owned(), doc("$project", fields.finish())}),
      doc("cursor", doc("batchSize", batch_size)));
}

bool StreamFilter::takes(bson::Value event) const {
  if (const bson::Value from = event["ns"]["db"]; from.present() && from.as_string() != database) {
    return event["to"]["db"].as_string() == database && one_of(event["to"]["coll"].as_string(), collections);
  }
  const bson::Value named = event["ns"]["coll"];
  if (!records.empty() && named.as_string() == records) {
    return event["documentKey"]["_id"].as_string() == view;
  }
  // A stream of one collection does not name it.
  const std::string_view collection = named.present() ? named.as_string() : *collections.begin();
  if (const auto filter = updates.find(collection); filter != updates.end()) {
    return filter->second.takes(event);
  }
  return one_of(collection, collections) || one_of(event["to"]["coll"].as_string(), collections);
}

Following Following::of_inputs(const plan::Catalog& catalog, const plan::Plan& plan) {
  return {StreamFilter::of(catalog, plan), [&](bson::Value event, std::vector<Change>& changes) {
            changes.push_back(change_in(event, catalog, plan));
          }};
}

void throw_replaced(bson::Value event) {
  throw Discontinuity(Discontinuity::Kind::replaced,
                      fmt::format("the change stream reported a `{}`", event["operationType"].as_string()));
}

// A token is hexadecimal text that sorts in the stream's order, and starts with a tag and the cluster time.
bson::Timestamp time_of_token(bson::Value resume_token) {
  constexpr std::string_view kTag = "82";
  constexpr size_t kDigits = 16;
  const std::string_view text = resume_token["_data"].as_string();
  if (!text.starts_with(kTag) || text.size() < kTag.size() + kDigits) {
    throw Error(
        "this server's resume tokens have a format that this release does not know; upgrade Viewtide");
  }
  uint64_t time = 0;
  std::from_chars(text.data() + kTag.size(), text.data() + kTag.size() + kDigits, time, 16);
  return {static_cast<uint32_t>(time >> 32U), static_cast<uint32_t>(time)};
}

void push_oplog(mongo::Client& client, mongo::Topology topology, const StreamFilter& filter) {
  const mongo::Namespace collection{filter.database, *filter.collections.begin()};
  const int64_t time_limit = client.majority_timeout().count();
  const bson::Owned reply =
      client.run(collection.database, doc({{"find", collection.collection},
                                           {"filter", mongo::equals_any("_id", {})},
                                           {"limit", 1},
                                           {"singleBatch", true},
                                           {"readConcern", doc("level", "linearizable")},
                                           {"maxTimeMS", time_limit}}));
  if (topology != mongo::Topology::sharded) return;

  // A router's stream waits for every shard and for the config server, and that read has reached one shard.
  // Opening a stream reaches them all, and each writes a no-op in order to read after a time that it lacks.
  const bson::Owned after =
      doc({{"level", "majority"}, {"afterClusterTime", reply["$clusterTime"]["clusterTime"]}});
  const mongo::Cursor unread(
      client, collection.database,
      mongo::aggregate_command(
          collection, array({doc("$changeStream", doc())}),
          doc({{"cursor", doc("batchSize", 0)}, {"readConcern", after}, {"maxTimeMS", time_limit}})));
}

void throw_stream_timed_out() {
  throw mongo::Error(mongo::Fault::timed_out, 0,
                     "timed out waiting for the change stream to reach the latest write; check that a "
                     "majority of every replica set is up");
}

}  // namespace viewtide::detect
