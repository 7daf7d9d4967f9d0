#include "mongo/driver.h"

#include <fmt/core.h>

#include "base/open_files.h"
#include "mongo/error.h"

namespace viewtide::mongo {
namespace {

// The driver gives every failure of a login one code, so only its own words tell a refusal from a connection
// that broke.
bool broke_while_logging_in(std::string_view message) {
  return message.starts_with("Failed to send") || message.find("socket error") != std::string_view::npos;
}

}  // namespace

void throw_driver_error(const bson_error_t& error) {
  const bool logging_in =
      error.domain == MONGOC_ERROR_CLIENT && error.code == MONGOC_ERROR_CLIENT_AUTHENTICATE;
  const bool connecting = error.domain == MONGOC_ERROR_SERVER_SELECTION ||
                          (error.domain == MONGOC_ERROR_STREAM && is_short_of_open_files());
  if (connecting) {
    throw Error(
        Fault::unreachable, 0,
        fmt::format("cannot reach MongoDB: {}. {}", error.message,
                    advice_on_opening(
                        "Check the URI's hosts and TLS options, and that the deployment has a primary")));
  }
  if (error.domain == MONGOC_ERROR_STREAM || (logging_in && broke_while_logging_in(error.message))) {
    throw Error(Fault::transient, 0, fmt::format("lost the connection to MongoDB: {}", error.message));
  }
  if (logging_in) {
    throw Error(Fault::denied, 0, "authentication failed; check the URI's user, password and authSource");
  }
  throw Error(Fault::server_trouble, 0, fmt::format("the MongoDB driver failed: {}", error.message));
}

}  // namespace viewtide::mongo
