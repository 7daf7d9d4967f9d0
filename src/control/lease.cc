#include "control/lease.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <span>

#include "base/hash.h"
#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::control {
namespace {

using bson::array;
using bson::doc;

constexpr int kMostSessions = 8;

std::string this_process() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}:{}", host.data(), getpid());
}

bson::Owned has_ended() { return doc("$lte", array({"$expiresAt", "$$NOW"})); }

// The last holder's open transaction would block ours for a minute. Without the right to end it, we wait
// instead.
void end_sessions(mongo::Client& client, bson::Value sessions) {
  try {
    client.run("admin", doc("killSessions", sessions));
  } catch (const mongo::Error& error) {
    if (error.fault() != mongo::Fault::denied) throw;
  }
}

}  // namespace

Lease::Lease(mongo::Client& client, RecordId id, const std::string& owner,
             std::shared_ptr<Heartbeat> heartbeat, Holder holder, std::stop_token stop)
    : client_(client),
      heartbeat_(std::move(heartbeat)),
      stop_(std::move(stop)),
      session_(client.transaction_session()) {
  const std::string token = random_token();
  // Ours, then those of earlier holders that did not end in good order.
  const bson::Owned known =
      array({bson::literal(array({session_})), doc("$ifNull", array({"$sessions", array()}))});
  const bson::Owned sessions = doc("$slice", array({doc("$concatArrays", known), kMostSessions}));
  const bson::Owned ours = doc({{"_id", "$_id"},
                                {"format", kRecordFormat},
                                {"owner", owner},
                                {"token", token},
                                {"holder", bson::literal(bson::Owned(this_process()))},
                                {"service", holder == Holder::service},
                                {"expiresAt", from_now(length())},
                                {"sessions", sessions}});
  const bson::Owned available = doc("$or", array({has_ended(), doc("$eq", array({"$owner", owner}))}));
  const bson::Owned reply = client.run_unconfirmed(
      id.database,
      doc({{"findAndModify", id.collection("leases").collection},
           {"query", doc("_id", id.view)},
           {"update", array({doc("$replaceWith", doc("$cond", array({available, ours, "$$ROOT"})))})},
           {"upsert", true},
           {"new", true}}));
  const bson::Value lease = reply["value"];
  if (lease["token"].as_string() != token) {
    throw HeldElsewhere(
        fmt::format("another worker ({}) holds this view; if it has died, its lease ends at {}",
                    lease["holder"].as_string(), format_date(lease["expiresAt"].as_date())));
  }
  if (const auto all = bson::elements_of(lease["sessions"]); all.size() > 1) {
    end_sessions(client, bson::array_of(std::span(all).subspan(1)));
  }
  entry_ = heartbeat_->add(std::move(id), token);
}

Lease::~Lease() { give_up(client_); }

void Lease::give_up(mongo::Client& through) noexcept try {
  if (entry_->is_lost.exchange(true) || through.was_unreachable()) return;
  // After a failure, a transaction of ours may still be open on the server.
  const bson::Owned sessions = std::uncaught_exceptions() == 0 ? array() : bson::Owned();
  change(through, doc({{"expiresAt", Date()}, {"sessions", sessions}}));
} catch (const std::exception&) {  // the lease ends by itself
}

bson::Owned Lease::change(mongo::Client& client, bson::Value changes) const {
  const RecordId& id = entry_->id;
  bson::Owned lease =
      client.run_unconfirmed(id.database, doc({{"findAndModify", id.collection("leases").collection},
                                               {"query", doc({{"_id", id.view}, {"token", token()}})},
                                               {"update", array({doc("$set", changes)})},
                                               {"new", true}}))["value"];
  if (lease.is_nullish()) entry_->is_lost = true;
  return lease;
}

Date Lease::renew(mongo::Client& through) const {
  const bson::Owned lease = change(through, doc("expiresAt", from_now(length())));
  check();
  return lease["expiresAt"].as_date();
}

void Lease::name_session() {
  const bson::Owned session = client_.transaction_session();
  if (session == session_) return;
  change(client_, doc("sessions", bson::literal(array({session}))));
  session_ = session;
}

void Lease::check() const {
  if (stop_.stop_requested()) throw Stopped();
  if (is_lost()) throw HeldElsewhere("another worker took this view over after our lease ended");
}

void Lease::forget() {
  const RecordId& id = entry_->id;
  client_.run_durably(id.database, doc({{"findAndModify", id.collection("leases").collection},
                                        {"query", doc({{"_id", id.view}, {"token", token()}})},
                                        {"remove", true}}));
}

std::optional<Holding> Holding::from_bson(bson::Value lease, Date now) {
  if (lease["expiresAt"].as_date() <= Date()) return std::nullopt;
  const bson::Value standby = lease["standby"];
  return Holding{.process = std::string(lease["holder"].as_string()),
                 .holder = lease["service"].is_truthy() ? Holder::service : Holder::command,
                 .ended = lease["expiresAt"].as_date() <= now,
                 .token = std::string(lease["token"].as_string()),
                 .standby_load = standby.present() ? std::optional(standby["load"].as_int64()) : std::nullopt,
                 .standby_silence = now - standby["at"].as_date()};
}

std::optional<Holding> read_lease(mongo::Client& client, const RecordId& id) {
  const bson::Owned found = mongo::find_one(client, id.collection("leases"), doc("_id", id.view),
                                            doc({{"projection", doc({{"lease", "$$ROOT"}, {"now", "$$NOW"}})},
                                                 {"readConcern", doc("level", "local")}}));
  return Holding::from_bson(found["lease"], found["now"].as_date());
}

bool is_held(mongo::Client& client, const RecordId& id) try {
  return !client.was_unreachable() && !read_lease(client, id).value_or(Holding{.ended = true}).ended;
} catch (const mongo::Error&) {
  return false;
}

void stand_by(mongo::Client& client, const std::string& database, const std::vector<std::string>& views,
              int64_t load) {
  const bson::Owned update =
      doc({{"q", doc("_id", doc("$in", bson::array_of(views)))},
           {"u", array({doc("$set", doc("standby", doc({{"load", load}, {"at", "$$NOW"}})))})},
           {"multi", true}});
  client.run_unconfirmed(database, doc({{"update", RecordId{database}.collection("leases").collection},
                                        {"updates", array({update})}}));
}

// With no token, the heartbeat cannot bring it back.
void abandon_lease(mongo::Client& client, const RecordId& id) {
  client.run_unconfirmed(id.database,
                         doc({{"findAndModify", id.collection("leases").collection},
                              {"query", doc({{"_id", id.view}, {"holder", this_process()}})},
                              {"update", doc("$set", doc({{"expiresAt", Date()}, {"token", ""}}))}}));
}

}  // namespace viewtide::control
