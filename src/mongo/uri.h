#pragma once

#include <memory>
#include <string>

namespace viewtide::mongo {

// A server that is silent for seconds after a brief call has frozen, and another may be primary by now.
enum class Calls { of_any_length, brief };

class Pools;

// A connection string. It may hold credentials, so only Client can read it. Clients that are made from copies
// of one Uri share their knowledge of the servers; ending the last copy can take half a second.
class Uri {
 public:
  // Throws UsageError, whose message repeats no part of the text.
  explicit Uri(std::string text);

  // The database named in the string's path, if any.
  const std::string& database() const { return database_; }
  bool operator==(const Uri& other) const { return text_ == other.text_; }

 private:
  friend class Client;
  std::string text_;
  std::string database_;
  std::shared_ptr<Pools> pools_;
};

}  // namespace viewtide::mongo
