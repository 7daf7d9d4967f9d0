#include "mongo/uri.h"

#include <strings.h>

#include "base/error.h"
#include "mongo/driver.h"
#include "mongo/pool.h"

namespace viewtide::mongo {
namespace {

// The driver would take the rest of such a password for a host name, and name that host in its errors.
bool has_unescaped_credentials(std::string_view text) {
  const size_t scheme = text.find("://");
  if (scheme == std::string_view::npos) return false;
  text.remove_prefix(scheme + 3);
  const size_t options = text.find('?', text.find('/'));
  const size_t at = text.rfind('@', options);
  return at != std::string_view::npos && text.find_first_of("@/") < at;
}

// The driver would crash on it.
bool lacks_password(const mongoc_uri_t* uri) {
  const char* mechanism = mongoc_uri_get_auth_mechanism(uri);
  const char* password = mongoc_uri_get_password(uri);
  return mongoc_uri_get_username(uri) != nullptr && (password == nullptr || *password == '\0') &&
         (mechanism == nullptr || strncasecmp(mechanism, "SCRAM", 5) == 0 ||
          strcasecmp(mechanism, "PLAIN") == 0);
}

}  // namespace

Uri::Uri(std::string text) : text_(std::move(text)), pools_(std::make_shared<Pools>()) {
  start_driver();
  const UriHandle parsed(mongoc_uri_new_with_error(text_.c_str(), nullptr));
  if (!parsed || has_unescaped_credentials(text_)) {
    throw UsageError(
        "not a valid connection string. Write it like mongodb://user:password@host:27017/?option=value, "
        "check its options, and percent-encode any of @ : / ? % in the user's name or password");
  }
  if (lacks_password(parsed.get())) {
    throw UsageError(
        "the connection string names a user but no password. Write it like mongodb://user:password@host/, "
        "here or in the variable that overrides it");
  }
  if (const char* database = mongoc_uri_get_database(parsed.get())) database_ = database;
}

}  // namespace viewtide::mongo
