#pragma once

#include <functional>
#include <vector>

#include "refresh/attempt.h"

namespace viewtide::refresh {

// Writes rows of a `bucket` view that $merge cannot. They pass through this process, and each write is one
// transaction, in which a row can take another's _id or unique value.
class BucketRows {
 public:
  // All arguments must outlive this object.
  BucketRows(const Attempt& attempt, const mongo::Namespace& target, const publish::RowFormat& format)
      : attempt_(attempt), target_(target), format_(format) {}

  // These take pipelines over the source, and return how many rows they wrote.
  // Nothing, and writes nothing, if one transaction cannot hold the rows.
  std::optional<int64_t> write_at_once(std::span<const bson::Owned> pipelines);
  int64_t write_by_pages(bson::Value pipeline);

  // Deletes the rows whose _id or unique values are about to change, so that others can take those.
  void make_way(bson::Value pipeline);

 private:
  using Rows = std::vector<delta::Row>;

  // Until `visit` returns false.
  void for_each_page(bson::Value pipeline, const std::function<bool(Rows&)>& visit) const;
  publish::RowWrites writes_for(Rows& rows);
  int64_t send(const publish::RowWrites& writes) const;

  const Attempt& attempt_;
  const mongo::Namespace& target_;
  const publish::RowFormat& format_;
  std::optional<publish::UniqueKeys> unique_keys_;
};

}  // namespace viewtide::refresh
