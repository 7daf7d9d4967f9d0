#include "mongo/client.h"

#include "bson/builder.h"
#include "mongo/driver.h"
#include "mongo/pool.h"

namespace viewtide::mongo {
namespace {

constexpr int64_t kMajorityTimeoutMilliseconds = 30'000;

}  // namespace

struct Client::Driver {
  const Uri& uri;
  Calls calls;
  std::shared_ptr<Pool> pool;
  std::unique_ptr<Pool::Loan> loan;
  bool unreachable = false;

  [[noreturn]] void fail(const bson_error_t& error) {
    unreachable = error.domain == MONGOC_ERROR_SERVER_SELECTION;
    if (unreachable) pool->retire();
    throw_driver_error(error);
  }

  Pool::Loan& borrowed() {
    if (loan) return *loan;
    unreachable = true;  // if the pool cannot be made
    pool = uri.pools_->get(uri.text_, calls);
    unreachable = false;
    loan = pool->lend();
    return *loan;
  }

  void give_back() {
    if (loan) pool->take_back(std::move(loan));
    pool.reset();
  }

  mongoc_client_t* handle() { return borrowed().client.get(); }
  mongoc_client_session_t* cursor_session() { return started(borrowed().cursor_session); }
  mongoc_client_session_t* transaction_session() { return started(borrowed().transaction_session); }

  mongoc_client_session_t* started(SessionHandle& session) {
    if (session) return session.get();
    const Handle<mongoc_session_opt_t, mongoc_session_opts_destroy> options(mongoc_session_opts_new());
    mongoc_session_opts_set_causal_consistency(options.get(), false);
    bson_error_t error;
    session.reset(mongoc_client_start_session(handle(), options.get(), &error));
    if (!session) fail(error);
    return session.get();
  }

  bson::Owned run(mongoc_client_session_t* session, const std::string& database, bson::Value command,
                  Member member) {
    DriverDocument options;
    DriverDocument request(command);
    DriverDocument reply;
    bson_error_t error;
    if (session != nullptr && !mongoc_client_session_append(session, options.get(), &error)) {
      throw_driver_error(error);
    }
    if (member.server != 0) BSON_APPEND_INT32(options.get(), "serverId", static_cast<int32_t>(member.server));
    const bool succeeded =
        mongoc_client_command_with_opts(handle(), database.c_str(), request.get(), preference(member.route),
                                        options.get(), reply.get(), &error);
    if (!succeeded && error.domain != MONGOC_ERROR_SERVER) fail(error);
    unreachable = false;
    check_reply(database, command, reply.value());
    return reply.value();
  }

  const mongoc_read_prefs_t* preference(Route route) {
    return route == Route::preferred ? mongoc_client_get_read_prefs(handle()) : nullptr;
  }
};

Client::Client(Uri uri, Calls calls) : uri_(std::move(uri)), driver_(std::make_unique<Driver>(uri_, calls)) {}

Client::~Client() { release(); }

void Client::release() { driver_->give_back(); }

void Client::reconnect() {
  if (!driver_->pool || !driver_->pool->is_retired()) return;
  release();
  driver_->unreachable = false;
}

Duration Client::majority_timeout() const {
  const int64_t chosen =
      mongoc_write_concern_get_wtimeout_int64(mongoc_client_get_write_concern(driver_->handle()));
  return Duration(chosen > 0 ? chosen : kMajorityTimeoutMilliseconds);
}

bson::Owned Client::run(const std::string& database, bson::Value command, Member member) {
  // A cursor must be read in the session that opened it. Other commands can take any.
  return driver_->run(member.server == 0 ? nullptr : driver_->cursor_session(), database, command, member);
}

bson::Owned Client::run_durably(const std::string& database, bson::Value command) {
  const bson::Owned concern = bson::doc({{"w", "majority"}, {"wtimeout", majority_timeout().count()}});
  return run(database, bson::with(command, "writeConcern", concern));
}

bson::Owned Client::run_unconfirmed(const std::string& database, bson::Value command) {
  return run(database, bson::with(command, "writeConcern", bson::doc("w", 1)));
}

Member Client::select(Route route) {
  bson_error_t error;
  const Handle<mongoc_server_description_t, mongoc_server_description_destroy> server(
      mongoc_client_select_server(driver_->handle(), false, driver_->preference(route), &error));
  if (!server) driver_->fail(error);
  return {.server = mongoc_server_description_id(server.get()), .route = route};
}

bool Client::was_unreachable() const { return driver_->unreachable; }

bson::Owned Client::transaction_session() {
  return view_of(mongoc_client_session_get_lsid(driver_->transaction_session()));
}

Transaction::Transaction(Client& client, Commit commit) : driver_(*client.driver_) {
  const Handle<mongoc_write_concern_t, mongoc_write_concern_destroy> concern(mongoc_write_concern_new());
  const Handle<mongoc_read_concern_t, mongoc_read_concern_destroy> local(mongoc_read_concern_new());
  const Handle<mongoc_read_prefs_t, mongoc_read_prefs_destroy> primary(
      mongoc_read_prefs_new(MONGOC_READ_PRIMARY));
  const Handle<mongoc_transaction_opt_t, mongoc_transaction_opts_destroy> options(
      mongoc_transaction_opts_new());
  commit == Commit::durable ? mongoc_write_concern_set_wmajority(
                                  concern.get(), static_cast<int32_t>(client.majority_timeout().count()))
                            : mongoc_write_concern_set_w(concern.get(), 1);
  mongoc_read_concern_set_level(local.get(), MONGOC_READ_CONCERN_LEVEL_LOCAL);
  mongoc_transaction_opts_set_write_concern(options.get(), concern.get());
  mongoc_transaction_opts_set_read_concern(options.get(), local.get());
  mongoc_transaction_opts_set_read_prefs(options.get(), primary.get());
  bson_error_t error;
  if (!mongoc_client_session_start_transaction(driver_.transaction_session(), options.get(), &error)) {
    driver_.fail(error);  // it selects a server
  }
}

Transaction::~Transaction() {
  if (mongoc_client_session_in_transaction(driver_.loan->transaction_session.get())) {
    mongoc_client_session_abort_transaction(driver_.loan->transaction_session.get(), nullptr);
  }
}

bson::Owned Transaction::run(const std::string& database, bson::Value command) {
  return driver_.run(driver_.loan->transaction_session.get(), database, command, Member{});
}

void Transaction::commit() const {
  DriverDocument reply;
  bson_error_t error;
  if (mongoc_client_session_commit_transaction(driver_.loan->transaction_session.get(), reply.get(),
                                               &error)) {
    return;
  }
  if (reply.value()["ok"].present()) check_reply("admin", bson::doc("commitTransaction", 1), reply.value());
  throw_driver_error(error);
}

}  // namespace viewtide::mongo
