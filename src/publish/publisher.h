#pragma once

#include "delta/output.h"
#include "publish/fence.h"
#include "publish/row_writes.h"

namespace viewtide::publish {

struct RowCounts {
  int64_t written = 0;
  int64_t deleted = 0;
};

// What one round of publishing records.
struct Publication {
  Contents contents;
  bson::Owned checkpoint;  // fields of the record, set with the last write
};

// Makes a target hold an Output's rows, behind the fence. Everything in the outbox must be durable. It can be
// killed at any point, and repeated: a row that is already right is not written. Throws RowRefused, and then
// the checkpoint stays where it was.
class Publisher {
 public:
  Publisher(mongo::Client& client, Fence& fence, const config::View& view, delta::Output& output,
            RowFormat format, RowCounts& counts);

  // Empties the outbox into the target, in one transaction if it fits.
  void publish(const mongo::Collection& target, const Publication& publication);

  // Makes a target that does not exist, from an outbox that holds every row. Readers see it whole or not at
  // all.
  void create_target(bson::Value collation, Publication publication);

 private:
  enum class Pass { deletes_only, all_but_deletes, all };
  void drain(const mongo::Namespace& target, const Publication& publication);
  void run_pass(Pass pass, const mongo::Namespace& target, const Publication& publication);
  void commit(Pass pass, delta::Output::Page page, const mongo::Namespace& target,
              const Publication& publication);

  mongo::Client& client_;
  Fence& fence_;
  const config::View& view_;
  delta::Output& output_;
  RowFormat format_;
  RowCounts& counts_;
  size_t rows_per_transaction_;
  std::optional<UniqueKeys> unique_keys_;  // read only once a write has collided
};

}  // namespace viewtide::publish
