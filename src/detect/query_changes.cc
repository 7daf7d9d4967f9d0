#include "detect/query_changes.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/print.h"

namespace viewtide::detect {
namespace {

using bson::doc;

class QueryChanges final : public ChangeCursor {
 public:
  QueryChanges(ReadPoint& point, std::vector<DirtyQuery> queries, size_t batch_size)
      : point_(point),
        queries_(std::move(queries)),
        batch_size_(static_cast<int64_t>(std::min(batch_size, kMostChanges))) {}

  std::vector<Change> next() override {
    std::vector<Change> changes;
    while (changes.empty() && current_ < queries_.size()) {
      const DirtyQuery& query = queries_[current_];
      if (point_.despite_expiry([&] { return fetch(query); })) {
        take_batch(query, changes);
        if (!query.tombstone_id.empty() && !changes.empty()) check_id_type(query, changes.back().id);
        continue;
      }
      if (nameless_ > 0) {
        log::warn(fmt::format("{} in {} {} no `{}`, so only a sweep can find what was deleted",
                              counted(nameless_, "tombstone"), query.collection.full_name(),
                              nameless_ == 1 ? "has" : "have", query.tombstone_id));
      }
      nameless_ = 0;
      openings_ = 0;
      last_ = {};
      ++current_;
    }
    return changes;
  }

 private:
  // Leaves no cursor behind if it fails or ends.
  bool fetch(const DirtyQuery& query) {
    std::unique_ptr<mongo::Cursor> cursor = std::move(cursor_);
    if (cursor && !cursor->fetch(doc("batchSize", batch_size_))) return false;
    cursor_ = cursor ? std::move(cursor) : std::make_unique<mongo::Cursor>(open(query));
    return true;
  }

  mongo::Cursor open(const DirtyQuery& query) {
    const bool ordered = !query.ordered_by.empty();
    const bool tombstones = !query.tombstone_id.empty();
    // With no order to go on in, each opening starts from the beginning.
    constexpr int kMostOpenings = 4;
    if (++openings_ > kMostOpenings && !ordered) {
      throw Error(
          fmt::format("reading {} keeps outlasting the server's snapshot; mend the documents with odd stamps",
                      query.collection.full_name()));
    }
    bson::ArrayBuilder pipeline;
    pipeline.add(doc("$match", query.filter));
    if (last_.present()) pipeline.add(doc("$match", doc(query.ordered_by, doc("$gte", last_))));
    if (ordered) pipeline.add(doc("$sort", doc(query.ordered_by, 1)));
    pipeline.add(
        doc("$replaceWith", doc({{"id", "$" + (tombstones ? query.tombstone_id : "_id")},
                                 {"place", ordered ? bson::Owned("$" + query.ordered_by) : bson::Owned()},
                                 {"before", tombstones ? bson::Owned("$$ROOT") : bson::Owned()}})));
    return point_.aggregate(query.collection, pipeline.finish(),
                            doc("cursor", doc("batchSize", batch_size_)));
  }

  // An ObjectId that was stored as text would match nothing, in silence.
  void check_id_type(const DirtyQuery& query, bson::Value id) {
    const auto finds = [&](const bson::Owned& filter) {
      return !point_
                  .aggregate(query.deleted_from, bson::array({doc("$match", filter), doc("$limit", 1),
                                                              doc("$project", doc("_id", 1))}))
                  .batch()
                  .empty();
    };
    const bson::Owned type =
        id.is_number() ? bson::Owned("number") : bson::Owned(int32_t{static_cast<int8_t>(id.type())});
    if (std::exchange(type_checked_, true) || finds(doc("_id", doc("$type", type))) || !finds(doc())) return;
    log::warn(fmt::format(
        "no _id in {} has the type of the tombstone's {}, so only a sweep can find what was deleted",
        query.deleted_from.full_name(), bson::to_brief_text(id)));
  }

  void take_batch(const DirtyQuery& query, std::vector<Change>& changes) {
    const std::string listed = query.listed_through.present() ? bson::ordered_key(query.listed_through) : "";
    for (const auto& [index, found] : cursor_->batch()) {
      if (!query.ordered_by.empty() && !found["place"].is(bson::Type::array)) last_ = found["place"];
      if (!found["id"].present() || found["id"].is(bson::Type::array) ||
          found["id"].is(bson::Type::undefined)) {
        ++nameless_;
        continue;
      }
      const bool repeated =
          !listed.empty() && (query.ordered_by.empty() || bson::ordered_key(found["place"]) <= listed);
      changes.push_back(
          {.id = found["id"], .before = found["before"], .input = query.input, .repeated = repeated});
    }
  }

  ReadPoint& point_;
  std::vector<DirtyQuery> queries_;
  int64_t batch_size_;
  size_t current_ = 0;
  std::unique_ptr<mongo::Cursor> cursor_;
  bson::Owned last_;
  int64_t nameless_ = 0;
  int openings_ = 0;
  bool type_checked_ = false;
};

}  // namespace

std::unique_ptr<ChangeCursor> list_by_queries(ReadPoint& point, std::vector<DirtyQuery> queries,
                                              size_t batch_size) {
  return std::make_unique<QueryChanges>(point, std::move(queries), batch_size);
}

}  // namespace viewtide::detect
