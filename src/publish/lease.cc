#include "publish/lease.h"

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

namespace viewtide::publish {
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
    if (error.fault() != mongo::Fault::denied && error.fault() != mongo::Fault::server_trouble) throw;
  }
}

}  // namespace

// Calls `beat` at an interval, with a client of its own, which a short refresh never has to connect.
class Lease::Heartbeat {
 public:
  Heartbeat(const mongo::Uri& uri, Duration interval, std::function<void(mongo::Client&)> beat)
      : thread_([this, uri, interval, beat = std::move(beat)](const std::stop_token& stop) {
          std::optional<mongo::Client> client;
          std::unique_lock lock(mutex_);
          while (!wake_.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
            try {
              beat(client ? *client : client.emplace(uri));
            } catch (const Error&) {
              client.reset();  // the next beat tries again; the fence covers a lease that ends meanwhile
            }
          }
        }) {}

 private:
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::jthread thread_;
};

Lease::Lease(mongo::Client& client, RecordId id, const std::string& owner, Duration length)
    : client_(client), id_(std::move(id)), token_(random_token()), length_(length) {
  // Ours, then those of earlier holders that did not end in good order.
  const bson::Owned known = array(
      {bson::literal(array({client.transaction_session()})), doc("$ifNull", array({"$sessions", array()}))});
  const bson::Owned sessions = doc("$slice", array({doc("$concatArrays", known), kMostSessions}));
  const bson::Owned ours = doc({{"_id", "$_id"},
                                {"format", kRecordFormat},
                                {"owner", owner},
                                {"token", token_},
                                {"holder", bson::literal(bson::Owned(this_process()))},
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
    if (change(own, doc("expiresAt", from_now(length))).is_nullish()) lost_ = true;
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

void Lease::check() const {
  if (lost_) throw HeldElsewhere("another worker took this view over after our lease ended");
}

void Lease::forget() {
  heartbeat_.reset();
  client_.run_durably(id_.database, doc({{"findAndModify", id_.collection("leases").collection},
                                         {"query", doc({{"_id", id_.view}, {"token", token_}})},
                                         {"remove", true}}));
}

std::optional<std::string> lease_holder(mongo::Client& client, const RecordId& id) {
  const bson::Owned lease = mongo::find_one(client, id.collection("leases"),
                                            doc({{"_id", id.view}, {"$expr", doc("$not", has_ended())}}));
  return lease.present() ? std::optional(std::string(lease["holder"].as_string())) : std::nullopt;
}

}  // namespace viewtide::publish
