#pragma once

#include <string>

#include "control/fence.h"
#include "publish/row_writes.h"

// Writing rows with $merge, which cannot join a transaction and goes on after its client is gone. It is
// fenced twice: it fails as it starts if the lease has ended by then, and it carries a tag by which the next
// holder ends it.
namespace viewtide::publish {

// One $merge: it runs `pipeline` over `source`, and replaces or inserts its rows in `target`. Rows with a
// null in their key are left out, because $merge refuses them, and it fails at a row that $merge would alter.
// `options` go to aggregate.
class Merge {
 public:
  // Renews the lease, whose end becomes the deadline.
  Merge(const control::Fence& fence, const mongo::Namespace& source, bson::Value pipeline,
        bson::Value options, const mongo::Namespace& target, const RowFormat& format);

  // On any thread, with that thread's client. Throws ConcurrentChange if the deadline had passed.
  void run(mongo::Client& client) const;

 private:
  Date deadline_;
  Duration lease_length_;
  std::string database_;
  bson::Owned command_;
};

// An expression for a row's key, as a document whose fields are numbered. Inside one, arrays sort whole, as
// ordered keys do.
bson::Owned key_expression(const dataflow::RowKey& key);
// What that gave, under the key's own names.
bson::Owned named_key(const dataflow::RowKey& key, bson::Value numbered);

// An expression: whether a Merge leaves this row out.
bson::Owned has_null_key(const dataflow::RowKey& key);

// Returns once no $merge of the view is running. Kills them where the user may, and otherwise waits.
void stop_merges(mongo::Client& client, const control::RecordId& id);

}  // namespace viewtide::publish
