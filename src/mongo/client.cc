#include "mongo/client.h"

#include <fmt/core.h>

#include "bson/builder.h"
#include "mongo/driver.h"
#include "mongo/start_up.h"

namespace viewtide::mongo {
namespace {

constexpr int32_t kServerSelectionMilliseconds = 15'000;
constexpr Duration kLongestBriefCall{10'000};
constexpr int64_t kPatienceMilliseconds = 30'000;

// A failure that never got a reply from the server.
[[noreturn]] void throw_driver_error(const bson_error_t& error) {
  switch (error.domain) {
    case MONGOC_ERROR_SERVER_SELECTION:
      throw Error(Fault::unreachable, 0,
                  fmt::format("cannot reach MongoDB: {}. Check the URI's hosts and TLS options, and that the "
                              "deployment has a primary",
                              error.message));
    case MONGOC_ERROR_STREAM:
      throw Error(Fault::transient, 0, fmt::format("lost the connection to MongoDB: {}", error.message));
    default: break;
  }
  if (error.domain == MONGOC_ERROR_CLIENT && error.code == MONGOC_ERROR_CLIENT_AUTHENTICATE) {
    throw Error(Fault::denied, 0, "authentication failed; check the URI's user, password and authSource");
  }
  throw Error(Fault::server_trouble, 0, fmt::format("the MongoDB driver failed: {}", error.message));
}

void set_default(mongoc_uri_t* uri, const char* option, int32_t value) {
  if (!mongoc_uri_has_option(uri, option)) mongoc_uri_set_option_as_int32(uri, option, value);
}

}  // namespace

struct Client::Driver {
  std::string uri;
  Duration longest_silence;
  Handle<mongoc_client_t, mongoc_client_destroy> client;
  // Cursors stay open across transactions, so the two cannot share a session.
  SessionHandle cursor_session;
  SessionHandle transaction_session;
  bool unreachable = false;

  [[noreturn]] void fail(const bson_error_t& error) {
    unreachable = error.domain == MONGOC_ERROR_SERVER_SELECTION;
    throw_driver_error(error);
  }

  // Made on first use, since an SRV name is looked up here, and that can fail.
  mongoc_client_t* handle() {
    if (client) return client.get();
    const UriHandle parsed(mongoc_uri_new(uri.c_str()));
    // Left alone, the driver gives up on the first attempt during an election, and on any query after 5
    // minutes.
    if (!mongoc_uri_has_option(parsed.get(), MONGOC_URI_SERVERSELECTIONTRYONCE)) {
      mongoc_uri_set_option_as_bool(parsed.get(), MONGOC_URI_SERVERSELECTIONTRYONCE, false);
    }
    set_default(parsed.get(), MONGOC_URI_SERVERSELECTIONTIMEOUTMS, kServerSelectionMilliseconds);
    set_default(parsed.get(), MONGOC_URI_SOCKETTIMEOUTMS, static_cast<int32_t>(longest_silence.count()));
    if (mongoc_uri_get_appname(parsed.get()) == nullptr) mongoc_uri_set_appname(parsed.get(), "viewtide");
    if (mongoc_uri_get_auth_mechanism(parsed.get()) != nullptr) set_up_sasl();
    bson_error_t error;
    client.reset(mongoc_client_new_from_uri_with_error(parsed.get(), &error));
    if (!client) fail(error);
    mongoc_client_set_error_api(client.get(), MONGOC_ERROR_API_VERSION_2);
    return client.get();
  }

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

Client::Client(const Uri& uri, Calls calls)
    : uri_(uri),
      driver_(std::make_unique<Driver>(uri.text_,
                                       calls == Calls::brief ? kLongestBriefCall : Duration(INT32_MAX))) {}

Client::~Client() = default;

void Client::reconnect() {
  // Otherwise the driver would end its sessions on the server that has failed, and wait for the answer.
  if (driver_->client) mongoc_client_reset(driver_->client.get());
  driver_ = std::make_unique<Driver>(driver_->uri, driver_->longest_silence);
}

Duration Client::patience() const {
  const int64_t chosen =
      mongoc_write_concern_get_wtimeout_int64(mongoc_client_get_write_concern(driver_->handle()));
  return Duration(chosen > 0 ? chosen : kPatienceMilliseconds);
}

bson::Owned Client::run(const std::string& database, bson::Value command, Member member) {
  // A cursor must be read in the session that opened it. Other commands can take any.
  return driver_->run(member.server == 0 ? nullptr : driver_->started(driver_->cursor_session), database,
                      command, member);
}

bson::Owned Client::run_durably(const std::string& database, bson::Value command) {
  const bson::Owned concern = bson::doc({{"w", "majority"}, {"wtimeout", patience().count()}});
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
  return view_of(mongoc_client_session_get_lsid(driver_->started(driver_->transaction_session)));
}

Transaction::Transaction(Client& client) : driver_(*client.driver_) {
  const Handle<mongoc_write_concern_t, mongoc_write_concern_destroy> majority(mongoc_write_concern_new());
  const Handle<mongoc_read_concern_t, mongoc_read_concern_destroy> local(mongoc_read_concern_new());
  const Handle<mongoc_read_prefs_t, mongoc_read_prefs_destroy> primary(
      mongoc_read_prefs_new(MONGOC_READ_PRIMARY));
  const Handle<mongoc_transaction_opt_t, mongoc_transaction_opts_destroy> options(
      mongoc_transaction_opts_new());
  mongoc_write_concern_set_wmajority(majority.get(), static_cast<int32_t>(client.patience().count()));
  mongoc_read_concern_set_level(local.get(), MONGOC_READ_CONCERN_LEVEL_LOCAL);
  mongoc_transaction_opts_set_write_concern(options.get(), majority.get());
  mongoc_transaction_opts_set_read_concern(options.get(), local.get());
  mongoc_transaction_opts_set_read_prefs(options.get(), primary.get());
  bson_error_t error;
  if (!mongoc_client_session_start_transaction(driver_.started(driver_.transaction_session), options.get(),
                                               &error)) {
    throw_driver_error(error);
  }
}

Transaction::~Transaction() {
  if (mongoc_client_session_in_transaction(driver_.transaction_session.get())) {
    mongoc_client_session_abort_transaction(driver_.transaction_session.get(), nullptr);
  }
}

bson::Owned Transaction::run(const std::string& database, bson::Value command) {
  return driver_.run(driver_.transaction_session.get(), database, command, Member{});
}

void Transaction::commit() const {
  DriverDocument reply;
  bson_error_t error;
  if (mongoc_client_session_commit_transaction(driver_.transaction_session.get(), reply.get(), &error)) {
    return;
  }
  if (reply.value()["ok"].present()) check_reply("admin", bson::doc("commitTransaction", 1), reply.value());
  throw_driver_error(error);
}

}  // namespace viewtide::mongo
