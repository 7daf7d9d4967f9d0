#include "control/fence.h"

#include "base/pause_point.h"
#include "bson/builder.h"

namespace viewtide::control {
namespace {

using bson::array;
using bson::doc;

[[noreturn]] void throw_superseded(int64_t epoch) {
  throw HeldElsewhere("another worker has taken the view over, or dropped it, since epoch " +
                      std::to_string(epoch));
}

// The index is what gives a target one owner when two configuration files race for it.
void create_record(mongo::Client& client, const RecordId& id, bson::Value fields) {
  const std::string records = id.collection("views").collection;
  const bson::Owned one_owner = doc({{"key", doc("target", 1)}, {"name", "one_owner"}, {"unique", true}});
  client.run_unconfirmed(id.database, doc({{"createIndexes", records}, {"indexes", array({one_owner})}}));
  const bson::Owned start = doc({{"_id", id.view}, {"state", "building"}, {"sequence", int64_t{0}}});
  client.run_durably(id.database,
                     doc({{"insert", records}, {"documents", array({bson::joined(start, fields)})}}));
}

bool update_record(mongo::Client& client, const RecordId& id, const Record& seen, bson::Value fields) {
  const bson::Owned unchanged = doc({{"_id", id.view}, {"epoch", seen.epoch}, {"sequence", seen.sequence}});
  const bson::Owned update = doc({{"q", unchanged}, {"u", doc("$set", fields)}});
  const bson::Owned command =
      doc({{"update", id.collection("views").collection}, {"updates", array({update})}});
  return client.run_durably(id.database, command)["n"].as_int64() == 1;
}

}  // namespace

Fence::Fence(mongo::Client& client, const mongo::Deployment& deployment, RecordId id, const Lease& lease,
             const std::optional<Record>& seen, const Claim& claim)
    : client_(client),
      replicated_(deployment.has_oplog()),
      id_(std::move(id)),
      lease_(lease),
      epoch_(seen ? seen->epoch + 1 : 1),
      sequence_(seen ? seen->sequence : 0) {
  const bool redefined = !seen || seen->definition != claim.definition;
  const bool is_extended = !claim.footprint.owns.is_whole_collection() || claim.has_feed ||
                           (seen && (!seen->contents.owns.is_whole_collection() || seen->has_live_feed()));
  const bson::Owned fields = doc({{"format", is_extended ? kExtendedRecordFormat : kRecordFormat},
                                  {"epoch", epoch_},
                                  {"token", lease.token()},
                                  {"target", claim_on(id_.view, claim.footprint)},
                                  {"footprint", claim.footprint.to_bson()},
                                  {"strategy", claim.strategy},
                                  {"strategyReason", claim.strategy_reason},
                                  {"definition", claim.definition},
                                  {"asWritten", claim.as_written},
                                  {"definedAt", redefined ? claim.configured_at : seen->defined_at},
                                  {"adopting", claim.adopting},
                                  {"merging", claim.merging}});
  try {
    if (!seen) {
      create_record(client, id_, fields);
      return;
    }
    if (update_record(client, id_, *seen, fields)) return;
  } catch (const mongo::Error& error) {
    if (error.code() != mongo::code::kDuplicateKey) throw;
  }
  throw ConcurrentChange("another worker wrote the view's record as we were taking it");
}

// The $inc matters: an update that changed nothing would take no lock, and so fence nothing. A sequence that
// has gone back is that of a restored record.
bson::Owned Fence::fenced_update(bson::Value fields) const {
  return doc({{"findAndModify", id_.collection("views").collection},
              {"query", doc({{"_id", id_.view},
                             {"epoch", epoch_},
                             {"token", lease_.token()},
                             {"sequence", doc("$gte", sequence_)}})},
              {"update", doc({{"$inc", doc("sequence", int64_t{1})}, {"$set", fields}})},
              {"fields", doc("sequence", 1)},
              {"new", true}});
}

int64_t Fence::sequence_in(bson::Value reply) const {
  if (reply["value"].is(bson::Type::document)) return reply["value"]["sequence"].as_int64();
  if (last_commit_ == Commit::unconfirmed && read_record(client_, id_).value_or(Record{}).epoch == epoch_) {
    throw ConcurrentChange("an election has undone rows that had not reached a majority");
  }
  throw_superseded(epoch_);
}

void Fence::set(bson::Value fields) {
  sequence_ = sequence_in(client_.run_durably(id_.database, fenced_update(fields)));
  last_commit_ = Commit::durable;
}

void Fence::set_with(bson::Value fields, const std::function<void(const Send&)>& writes, Order order,
                     Commit commit) {
  if (!replicated_) {
    set(fields["contents"].present() ? doc({{"contents", fields["contents"]}, {"settled", false}})
                                     : bson::Owned(fields));
    writes([&](bson::Value command) { return client_.run_unconfirmed(id_.database, command); });
    pause_point("rows_sent");
    return set(fields);
  }
  try {
    mongo::Transaction transaction(client_, commit);
    const Send send = [&](bson::Value command) { return transaction.run(id_.database, command); };
    if (order == Order::record_last) writes(send);
    const int64_t sequence = sequence_in(send(fenced_update(fields)));
    if (order == Order::record_first) writes(send);
    pause_point("rows_sent");
    transaction.commit();
    sequence_ = sequence;
    last_commit_ = commit;
  } catch (const mongo::Error& error) {
    // A successor ends our transaction as it takes over. If that is what happened, say so instead of trying
    // again.
    if (error.fault() == mongo::Fault::transient &&
        read_record(client_, id_).value_or(Record{}).epoch != epoch_) {
      throw_superseded(epoch_);
    }
    throw;
  }
}

}  // namespace viewtide::control
