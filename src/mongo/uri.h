#pragma once

#include <string>

namespace viewtide::mongo {

// A connection string. It may hold credentials, so only Client can read it.
class Uri {
 public:
  // Throws UsageError, whose message repeats no part of the text.
  explicit Uri(std::string text);

  // The database named in the string's path, if any.
  const std::string& database() const { return database_; }

  bool operator==(const Uri&) const = default;

 private:
  friend class Client;
  std::string text_;
  std::string database_;
};

}  // namespace viewtide::mongo
