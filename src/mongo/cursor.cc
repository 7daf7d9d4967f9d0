#include "mongo/cursor.h"

#include "bson/builder.h"

namespace viewtide::mongo {

using bson::doc;

Cursor::Cursor(Client& client, std::string database, bson::Value command, Member member)
    : client_(client),
      database_(std::move(database)),
      member_(member),
      reply_(client.run(database_, command, member_)) {}

Cursor::~Cursor() {
  try {
    if (id() == 0) return;
    client_.run(database_, doc({{"killCursors", collection()}, {"cursors", bson::array({id()})}}), member_);
  } catch (const std::exception&) {  // the server times the cursor out
  }
}

bson::Value Cursor::batch() const {
  const bson::Value first = reply_["cursor"]["firstBatch"];
  return first.present() ? first : reply_["cursor"]["nextBatch"];
}

bool Cursor::fetch(bson::Value options) {
  if (id() == 0) return false;
  reply_ = client_.run(
      database_, bson::joined(doc({{"getMore", id()}, {"collection", collection()}}), options), member_);
  return true;
}

std::vector<bson::Owned> Cursor::all() {
  std::vector<bson::Owned> documents;
  for_each([&](bson::Value document) { documents.emplace_back(document); });
  return documents;
}

std::string_view Cursor::collection() const {
  const std::string_view full_name = reply_["cursor"]["ns"].as_string();
  return full_name.substr(full_name.find('.') + 1);
}

bson::Owned aggregate_command(const Namespace& input, bson::Value pipeline, bson::Value options) {
  bson::DocumentBuilder command;
  command.add("aggregate", input.collection.empty() ? bson::Owned(1) : bson::Owned(input.collection));
  command.add("pipeline", pipeline).add_all(bson::with(options, "allowDiskUse", true));
  // Left out, the first batch would stop at 101 documents and cost a round trip.
  if (!options["cursor"].present()) command.add("cursor", doc("batchSize", INT32_MAX));
  return command.finish();
}

bson::Owned find_one(Client& client, const Namespace& collection, bson::Value filter, bson::Value options) {
  const bson::Owned command =
      doc({{"find", collection.collection}, {"filter", filter}, {"limit", 1}, {"singleBatch", true}});
  return client.run(collection.database, bson::joined(command, options))["cursor"]["firstBatch"].first();
}

}  // namespace viewtide::mongo
