#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "bson/value.h"

namespace viewtide::mongo {

// What a caller can do about a failure. Decided by codes and labels, never by text.
enum class Fault {
  transient,              // an election, a dropped connection, a conflict: start again
  unreachable,            // no suitable server answered in time
  timed_out,              // most often, no majority of members is up
  denied,                 // credentials, privileges or a hosted tier: retrying cannot help
  read_expired,           // the snapshot or the cursor is gone: read again at a later time
  history_lost,           // the oplog no longer reaches back far enough
  transaction_too_large,  // send less at a time
  server_trouble,         // the server's own state, such as a full disk: no document is to blame
  rejected,               // the request, or a document that it met
};

namespace code {
constexpr int kUnknownError = 8;
constexpr int kNamespaceNotFound = 26;
constexpr int kPathNotViable = 28;
constexpr int kNamespaceExists = 48;
constexpr int kTimeLimitExpired = 50;
constexpr int kImmutableField = 66;
constexpr int kWriteConflict = 112;
constexpr int kValidationFailure = 121;
constexpr int kConversionFailure = 241;
constexpr int kAtlasRefusal = 8000;  // of what a role or a tier does not allow
constexpr int kDuplicateKey = 11000;
}  // namespace code

class Error : public viewtide::Error {
 public:
  Error(Fault fault, int code, const std::string& message, std::optional<size_t> write_index = std::nullopt)
      : viewtide::Error(message), fault_(fault), code_(code), write_index_(write_index) {}

  Fault fault() const { return fault_; }
  int code() const { return code_; }
  // Which statement of an insert, update or delete failed.
  std::optional<size_t> write_index() const { return write_index_; }
  // Whether the code is known to say that the server will not store a document. An index alone does not,
  // since a router reports any failure of a shard as that of a statement.
  bool is_about_a_written_document() const;
  // For a command that evaluates none of the user's expressions, so that nothing is set aside for its
  // failure.
  [[noreturn]] void rethrow_as_no_fault_of_data() const {
    throw Error(fault_ == Fault::rejected ? Fault::server_trouble : fault_, code_, what());
  }

 private:
  Fault fault_;
  int code_;
  std::optional<size_t> write_index_;
};

// Whether a read has lost its snapshot, its cursor or its collection. The server is well, and a new read
// would show what is there now.
bool is_cut_short(const viewtide::Error& error);

// Throws if `reply` reports a failure of the command, of one of its writes, or of its write concern.
void check_reply(const std::string& database, bson::Value command, bson::Value reply);

}  // namespace viewtide::mongo
