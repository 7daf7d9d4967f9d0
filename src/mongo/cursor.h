#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mongo/client.h"
#include "mongo/namespace.h"

namespace viewtide::mongo {

// The batches of any command that returns a cursor. The command is sent at once, and the server's cursor is
// closed with this object. A failure is always an exception, never an early end.
class Cursor {
 public:
  Cursor(Client& client, std::string database, bson::Value command, Member member);
  Cursor(Client& client, std::string database, bson::Value command)
      : Cursor(client, std::move(database), command, client.select(Route::primary)) {}
  ~Cursor();
  Cursor(Cursor&&) = default;

  // The current batch, as an array that is valid until the next fetch.
  bson::Value batch() const;
  // A change stream's position after the current batch.
  bson::Value resume_token() const { return reply_["cursor"]["postBatchResumeToken"]; }

  // Replaces the batch with the next one. False at the end. `options` are added to getMore.
  bool fetch(bson::Value options = {});

  template <typename Visit>
  void for_each(const Visit& visit) {
    for_each([](bson::Value /*batch*/) {}, visit);
  }
  // `preview` gets each batch before its documents are visited.
  template <typename Preview, typename Visit>
  void for_each(const Preview& preview, const Visit& visit) {
    do {
      preview(batch());
      for (const bson::Field& element : batch()) visit(element.value);
    } while (fetch());
  }

  std::vector<bson::Owned> all();

 private:
  int64_t id() const { return reply_["cursor"]["id"].as_int64(); }
  std::string_view collection() const;

  Client& client_;
  std::string database_;
  Member member_;
  bson::Owned reply_;
};

// An aggregate command. With no collection named, it runs on the database, for pipelines that bring their own
// input.
bson::Owned aggregate_command(const Namespace& input, bson::Value pipeline, bson::Value options = {});

// The first document on the primary that matches, or a missing value.
bson::Owned find_one(Client& client, const Namespace& collection, bson::Value filter,
                     bson::Value options = {});

}  // namespace viewtide::mongo
