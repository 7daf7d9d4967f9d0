#include "detect/stream_events.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "bson/builder.h"
#include "mongo/cursor.h"
#include "mongo/error.h"

namespace viewtide::detect {

using bson::array;
using bson::doc;

StreamFilter StreamFilter::of(const plan::Catalog& catalog, const plan::Plan& plan) {
  StreamFilter filter;
  for (size_t input = 0; input < catalog.inputs.size() && plan.detection != plan::Detection::none; ++input) {
    filter.database = catalog.inputs[input].name.database;
    if (!plan.watermarks[input]) filter.collections.insert(catalog.inputs[input].name.collection);
  }
  if (plan.bucket() != nullptr) {
    filter.pre_image.emplace(plan.bucket()->deciding_fields.begin(), plan.bucket()->deciding_fields.end());
  }
  return filter;
}

void StreamFilter::widen(const StreamFilter& other) {
  collections.insert(other.collections.begin(), other.collections.end());
  if (!other.pre_image || (pre_image && pre_image->empty())) return;
  if (!pre_image || other.pre_image->empty()) pre_image.emplace();
  pre_image->insert(other.pre_image->begin(), other.pre_image->end());
}

bool StreamFilter::covers(const StreamFilter& other) const {
  StreamFilter widened = *this;
  widened.widen(other);
  return widened == *this;
}

bson::Owned StreamFilter::command(bson::Value start, int64_t batch_size) const {
  const bool several = collections.size() > 1;
  const bson::Owned names = doc("$in", bson::array_of(collections));
  const bson::Owned filter =
      doc("$or", array({doc("ns.coll", names), doc("to.coll", names),
                        doc("operationType", doc("$in", array({"dropDatabase", "invalidate"})))}));
  bson::DocumentBuilder fields;
  fields.add("operationType", 1).add("documentKey", 1);
  if (several) fields.add("ns.coll", 1).add("to.coll", 1);
  if (pre_image) {
    for (const std::string& field : *pre_image) fields.add("fullDocumentBeforeChange." + field, 1);
    if (pre_image->empty()) fields.add("fullDocumentBeforeChange", 1);
  }
  const bson::Owned options =
      bson::with(start, "fullDocumentBeforeChange", pre_image ? "whenAvailable" : "off");
  return mongo::aggregate_command(
      {database, several ? "" : *collections.begin()},
      array({doc("$changeStream", options), several ? doc("$match", filter) : bson::Owned(),
             doc("$project", fields.finish())}),
      doc("cursor", doc("batchSize", batch_size)));
}

bool StreamFilter::takes(bson::Value event) const {
  return !event["ns"]["coll"].present() || one_of(event["ns"]["coll"].as_string(), collections) ||
         one_of(event["to"]["coll"].as_string(), collections);
}

Change change_in(bson::Value event, const plan::Catalog& catalog, const plan::Plan& plan) {
  const std::string_view operation = event["operationType"].as_string();
  if (!event["documentKey"].present()) {
    throw Discontinuity(Discontinuity::Kind::replaced,
                        fmt::format("the change stream reported a `{}`", operation));
  }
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

void push_oplog(mongo::Client& client, const StreamFilter& filter) {
  mongo::find_one(client, {filter.database, *filter.collections.begin()}, doc(),
                  doc({{"projection", doc("_id", 1)},
                       {"readConcern", doc("level", "linearizable")},
                       {"maxTimeMS", client.majority_timeout().count()}}));
}

void throw_stream_timed_out() {
  throw mongo::Error(mongo::Fault::timed_out, 0,
                     "timed out waiting for the change stream to reach the latest write; check that a "
                     "majority of every replica set is up");
}

}  // namespace viewtide::detect
