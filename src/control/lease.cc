#include "control/lease.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <functional>
#include <span>
#include <thread>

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

bson::Owned from_now(Duration length) { return doc("$add", array({"$$NOW", length.count()})); }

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

// Calls `beat` at an interval, with a client of its own, which a short refresh never has to connect.
class Lease::Heartbeat {
 public:
  Heartbeat(const mongo::Uri& uri, Duration interval, std::function<void(mongo::Client&)> beat)
      : thread_([this, uri, interval, beat = std::move(beat)](const std::stop_token& stop) {
          mongo::Client client(uri, mongo::Calls::brief);
          std::unique_lock lock(mutex_);
          while (!wake_.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
            try {
              beat(client);
            } catch (const Error&) {
              client.reconnect();  // the next beat tries again; the fence covers a lease that ends meanwhile
            }
          }
        }) {}

 private:
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::jthread thread_;
};

Lease::Lease(mongo::Client& client, RecordId id, const std::string& owner, Duration length, Holder holder,
             std::stop_token stop)
    : client_(client), id_(std::move(id)), token_(random_token()), length_(length), stop_(std::move(stop)) {
  // Ours, then those of earlier holders that did not end in good order.
  const bson::Owned known = array(
      {bson::literal(array({client.transaction_session()})), doc("$ifNull", array({"$sessions", array()}))});
  const bson::Owned sessions = doc("$slice", array({doc("$concatArrays", known), kMostSessions}));
  const bson::Owned ours = doc({{"_id", "$_id"},
                                {"format", kRecordFormat},
                                {"owner", owner},
                                {"token", token_},
                                {"holder", bson::literal(bson::Owned(this_process()))},
                                {"service", holder == Holder::service},
                                {"expiresAt", from_now(length)},
                                {"sessions", sessions}});
  const bson::Owned available = doc("$or", array({has_ended(), doc("$eq", array({"$owner", owner}))}));
  const bson::Owned reply = client.run_unconfirmed(
      id_.database,
      doc({{"findAndModify", id_.collection("leases").collection},
           {"query", doc("_id", id_.view)},
           {"update", array({doc("$replaceWith", doc("$cond", array({available, ours, "$$ROOT"})))})},
           {"upsert", true},
           {"new", true}}));
  const bson::Value lease = reply["value"];
  if (lease["token"].as_string() != token_) {
    throw HeldElsewhere(
        fmt::format("another worker ({}) holds this view; if it has died, its lease ends at {}",
                    lease["holder"].as_string(), format_date(lease["expiresAt"].as_date())));
  }
  if (const auto all = bson::elements_of(lease["sessions"]); all.size() > 1) {
    end_sessions(client, bson::array_of(std::span(all).subspan(1)));
  }
  heartbeat_ = std::make_unique<Heartbeat>(client.uri(), length / 3, [this, length](mongo::Client& own) {
    const bson::Owned renewed = change(own, doc("expiresAt", from_now(length)));
    if (renewed.is_nullish()) lost_ = true;
    const bson::Value standby = renewed["standby"];
    const bool recent =
        standby.present() && renewed["expiresAt"].as_date() - standby["at"].as_date() < 2 * length;
    standby_load_ = recent ? standby["load"].as_int64() : -1;
  });
}

Lease::~Lease() {
  heartbeat_.reset();
  try {
    // After a failure, a transaction of ours may still be open on the server.
    const bson::Owned sessions = std::uncaught_exceptions() == 0 ? array() : bson::Owned();
    if (!client_.was_unreachable()) change(client_, doc({{"expiresAt", Date()}, {"sessions", sessions}}));
  } catch (const std::exception&) {  // the lease ends by itself
  }
}

bson::Owned Lease::change(mongo::Client& client, bson::Value changes) const {
  return client.run_unconfirmed(id_.database, doc({{"findAndModify", id_.collection("leases").collection},
                                                   {"query", doc({{"_id", id_.view}, {"token", token_}})},
                                                   {"update", array({doc("$set", changes)})},
                                                   {"new", true}}))["value"];
}

Date Lease::renew() const {
  const bson::Owned lease = change(client_, doc("expiresAt", from_now(length_)));
  if (lease.is_nullish()) lost_ = true;
  check();
  return lease["expiresAt"].as_date();
}

std::optional<int64_t> Lease::standby_load() const {
  const int64_t load = standby_load_;
  return load < 0 ? std::nullopt : std::optional(load);
}

void Lease::check() const {
  if (stop_.stop_requested()) throw Stopped();
  if (lost_) throw HeldElsewhere("another worker took this view over after our lease ended");
}

void Lease::forget() {
  heartbeat_.reset();
  client_.run_durably(id_.database, doc({{"findAndModify", id_.collection("leases").collection},
                                         {"query", doc({{"_id", id_.view}, {"token", token_}})},
                                         {"remove", true}}));
}

std::optional<Holding> read_lease(mongo::Client& client, const RecordId& id) {
  const bson::Owned lease = mongo::find_one(
      client, id.collection("leases"), doc({{"_id", id.view}, {"expiresAt", doc("$gt", Date())}}),
      doc({{"projection", doc({{"holder", 1}, {"service", 1}, {"ended", has_ended()}})},
           {"readConcern", doc("level", "local")}}));
  if (!lease.present()) return std::nullopt;
  return Holding{std::string(lease["holder"].as_string()),
                 lease["service"].is_truthy() ? Holder::service : Holder::command,
                 lease["ended"].is_truthy()};
}

bool is_held(mongo::Client& client, const RecordId& id) try {
  return !client.was_unreachable() && !read_lease(client, id).value_or(Holding{.ended = true}).ended;
} catch (const mongo::Error&) {
  return false;
}

void stand_by(mongo::Client& client, const RecordId& id, int64_t load) {
  client.run_unconfirmed(
      id.database,
      doc({{"findAndModify", id.collection("leases").collection},
           {"query", doc("_id", id.view)},
           {"update", array({doc("$set", doc("standby", doc({{"load", load}, {"at", "$$NOW"}})))})}}));
}

// With no token, the heartbeat cannot bring it back.
void abandon_lease(mongo::Client& client, const RecordId& id) {
  client.run_unconfirmed(id.database,
                         doc({{"findAndModify", id.collection("leases").collection},
                              {"query", doc({{"_id", id.view}, {"holder", this_process()}})},
                              {"update", doc("$set", doc({{"expiresAt", Date()}, {"token", ""}}))}}));
}

}  // namespace viewtide::control
