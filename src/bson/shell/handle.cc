#include "bson/shell/handle.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/shell/constructors.h"
#include "bson/shell/scanner.h"

namespace viewtide::bson {
namespace {

constexpr size_t kLongestHandleName = 300;

bool selects_database(std::string_view method) {
  return one_of(method, {"db", "getSiblingDB", "getDB", "useDb", "get_database", "get_default_database"});
}

}  // namespace

Handle Handle::named(size_t offset, const std::string& name) {
  if (name == "db") return {Kind::database, offset, name};
  return {name == "client" ? Kind::client : Kind::unknown, offset, name};
}

Handle Handle::member(const std::string& key) const {
  if (name.size() + key.size() > kLongestHandleName) throw SyntaxError(offset, "this name is too long");
  Handle next = *this;
  next.name = name + "." + key;
  if (kind == Kind::unknown) next.kind = named(offset, key).kind;
  if (kind == Kind::client) return next.selected("db", key);
  if (kind == Kind::database) return next.selected("collection", key);
  if (kind == Kind::collection) next.collection += "." + key;
  return next;
}

bool Handle::is(std::string_view ending) const {
  return name.ends_with(ending) &&
         (name.size() == ending.size() || name[name.size() - ending.size() - 1] == '.');
}

std::optional<Handle> Handle::after_harmless_call() const {
  const auto is_any = [&](std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [&](std::string_view ending) { return is(ending); });
  };
  if (is_any({"MongoClient", "AsyncMongoClient", "AsyncIOMotorClient", "MongoClient.connect",
              "client.connect", "Mongo"})) {
    return Handle{Kind::client, offset, "client"};
  }
  if (is_any({"require", "model", "Schema", "connect", "close", "disconnect", "console.log", "print",
              "printjson"})) {
    return Handle{Kind::unknown, offset, name + "(...)"};
  }
  return std::nullopt;
}

bool Handle::selects(std::string_view method) {
  return selects_database(method) || one_of(method, {"collection", "getCollection", "get_collection"});
}

Handle Handle::selected(std::string_view method, std::string_view chosen) const {
  if (selects_database(method)) return {Kind::database, offset, name, std::string(chosen)};
  return {Kind::collection, offset, name, database, std::string(chosen)};
}

Owned Handle::value() const {
  if (name == "undefined") return nullptr;
  if (is("MinKey") || is("MaxKey")) return construct(offset, is("MinKey") ? "MinKey" : "MaxKey", {});
  if (is("ASCENDING") || is("DESCENDING")) return is("ASCENDING") ? 1 : -1;
  if (is("timezone.utc") || is("pytz.utc") || is("UTC")) return "UTC";
  if (is("re.I") || is("re.IGNORECASE")) return "i";
  if (name.find_first_of(".(") == std::string::npos) {
    refuse_code(offset, fmt::format("`{0}` is not defined; if it is text or a field path, write '{0}'",
                                    shortened(name, 40)));
  }
  refuse_code(offset, fmt::format("`{}` has no value outside the application", shortened(name, 60)));
}

}  // namespace viewtide::bson
