#include "mongo/error.h"

#include <fmt/core.h>

#include "base/text.h"
#include "bson/print.h"

namespace viewtide::mongo {
namespace {

constexpr size_t kLongestMessage = 1000;

Fault classify(int code, bson::Value labels) {
  switch (code) {
    case 13:  // Unauthorized
    case 18:  // AuthenticationFailed
    case code::kAtlasRefusal: return Fault::denied;
    case code::kTimeLimitExpired:
    case 64:  // WriteConcernTimeout
      return Fault::timed_out;
    case 43:   // CursorNotFound
    case 175:  // QueryPlanKilled
    case 237:  // CursorKilled
    case 239:  // SnapshotTooOld
    case 246:  // SnapshotUnavailable
    case 250:  // StaleChunkHistory
    case 272:  // MigrationConflict
      return Fault::read_expired;
    case 136:  // CappedPositionLost
    case 260:  // InvalidResumeToken
    case 280:  // ChangeStreamFatalError
    case 286:  // ChangeStreamHistoryLost
      return Fault::history_lost;
    case 257:  // TransactionTooLarge
    case 290:  // TransactionExceededLifetimeLimitSeconds
    case 388:  // TransactionTooLargeForCache
      return Fault::transaction_too_large;
    case 6:   // HostUnreachable
    case 7:   // HostNotFound
    case 24:  // LockTimeout
    case 63:  // StaleShardVersion
    case 89:  // NetworkTimeout
    case 90:  // CallbackCanceled
    case 91:  // ShutdownInProgress
    case code::kWriteConflict:
    case 133:    // FailedToSatisfyReadPreference
    case 134:    // ReadConcernMajorityNotAvailableYet
    case 150:    // StaleEpoch
    case 187:    // LinearizableReadConcernError
    case 189:    // PrimarySteppedDown
    case 202:    // NetworkInterfaceExceededTimeLimit
    case 234:    // RetryChangeStream
    case 249:    // StaleDbVersion
    case 251:    // NoSuchTransaction
    case 262:    // ExceededTimeLimit
    case 279:    // ClientDisconnect
    case 355:    // InterruptedDueToStorageChange
    case 365:    // TemporarilyUnavailable
    case 407:    // PooledConnectionAcquisitionExceededTimeLimit
    case 433:    // AdmissionQueueOverflow
    case 449:    // RateLimitExceeded
    case 450:    // PooledConnectionAcquisitionRejected
    case 462:    // IngressRequestRateLimitExceeded
    case 9001:   // SocketException
    case 10107:  // NotWritablePrimary
    case 11600:  // InterruptedAtShutdown
    case 11601:  // Interrupted
    case 11602:  // InterruptedDueToReplStateChange
    case 13388:  // StaleConfig
    case 13435:  // NotPrimaryNoSecondaryOk
    case 13436:  // NotPrimaryOrSecondary
    case 46841:  // ClientMarkedKilled
      return Fault::transient;
    case 1:      // InternalError
    case 8:      // UnknownError
    case 82:     // NoProgressMade
    case 83:     // RemoteResultsUnavailable
    case 100:    // UnsatisfiableWriteConcern
    case 261:    // TooManyLogicalSessions
    case 264:    // TooManyFilesOpen
    case 301:    // DataCorruptionDetected
    case 371:    // UserWritesBlocked
    case 14031:  // OutOfDiskSpace
      return Fault::server_trouble;
    default: break;
  }
  for (const auto& [index, label] : labels) {
    if (one_of(label.as_string(),
               {"TransientTransactionError", "RetryableWriteError", "UnknownTransactionCommitResult",
                "ResumableChangeStreamError", "SystemOverloadedError"})) {
      return Fault::transient;
    }
  }
  return Fault::rejected;
}

std::string_view needed_action(bson::Value command) {
  const std::string_view name = command.first_name();
  if (command["pipeline"].first().first_name() == "$changeStream") return "changeStream";
  if (one_of(name, {"aggregate", "count", "getMore"})) return "find";
  if (name == "findAndModify") return "update";
  if (name == "delete") return "remove";
  if (name == "create") return "createCollection";
  if (name == "createIndexes") return "createIndex";
  if (name == "drop") return "dropCollection";
  if (name == "renameCollection") return "renameCollectionSameDB";
  return name;
}

bool limits_wait_for_majority(bson::Value command) {
  return command["maxTimeMS"].present() && command["readConcern"].present();
}

std::string describe(Fault fault, const std::string& database, bson::Value command, bson::Value failure) {
  std::string text = shortened(failure["errmsg"].as_string(), kLongestMessage);
  const int64_t number = failure["code"].as_int64();
  const std::string_view collection = command.first().as_string();
  const std::string place = collection.empty() ? database : fmt::format("{}.{}", database, collection);
  if (number == code::kAtlasRefusal) {
    return fmt::format(
        "Atlas refuses the `{}` action on {}: {} (code {}). Check the user's roles, and the limits of the "
        "cluster's tier",
        needed_action(command), place, text, number);
  }
  if (fault == Fault::denied) {
    return fmt::format(
        "the user lacks the `{}` action on {}, or has not logged in. Viewtide needs the `read` role on "
        "the source's database and `readWrite` on the target's",
        needed_action(command), place);
  }
  if (number == code::kTimeLimitExpired && !limits_wait_for_majority(command)) {
    return fmt::format(
        "`{}` on {} timed out at a limit on its running time (code {}). If the cluster sets "
        "defaultMaxTimeMS, raise "
        "that, or grant the user the bypassDefaultMaxTimeMS action",
        command.first_name(), place, number);
  }
  if (fault == Fault::timed_out) {
    return fmt::format(
        "timed out waiting for a majority of the replica set ({}); check that its members are up and not "
        "lagging",
        text);
  }

  if (const bson::Value details = failure["errInfo"]["details"]; details.present()) {
    text += ": " + shortened(bson::to_text(details), kLongestMessage);
  }
  return fmt::format("{} (code {})", text, number);
}

}  // namespace

bool Error::is_about_a_written_document() const {
  switch (code_) {
    case 2:   // BadValue, as for some text and hashed indexes
    case 15:  // Overflow: nested too deeply
    case 52:  // DollarPrefixedFieldName
    case 53:  // InvalidIdField
    case 54:  // NotSingleValueField
    case 55:  // InvalidDBRef
    case 56:  // EmptyFieldName
    case 57:  // DottedFieldName
    case 61:  // ShardKeyNotFound
    case code::kImmutableField:
    case code::kValidationFailure:
    case 171:    // CannotIndexParallelArrays
    case 201:    // CannotBuildIndexKeys
    case 10334:  // BSONObjectTooLarge
    case code::kDuplicateKey:
    case 13026:  // a 2d index: not numbers
    case 13027:  // a 2d index: out of bounds
    case 13067:  // a 2d index: no point
    case 13068:  // a 2d index: half a point
    case 16746:  // a field whose name could be a position in an array
    case 16755:  // a 2dsphere index: bad geometry
    case 16756:  // a 2dsphere index: geometry with no keys
    case 16766:  // a hashed index: an array
    case 16804:  // a 2d index: not a location
    case 17261:  // a text index: a language that is no string
    case 17262:  // a text index: an unknown language
    case 17280:  // KeyTooLong
    case 17419:  // too large after an update
    case 17420:  // too large to upsert
      return true;
    default: return false;
  }
}

bool is_cut_short(const viewtide::Error& error) {
  const auto* from_server = dynamic_cast<const Error*>(&error);
  return from_server != nullptr && from_server->fault() == Fault::read_expired;
}

void check_reply(const std::string& database, bson::Value command, bson::Value reply) {
  const auto fail = [&](bson::Value failure, std::optional<size_t> write_index) {
    const auto code = static_cast<int>(failure["code"].as_int64());
    const Fault fault = classify(code, reply["errorLabels"]);
    throw Error(fault, code, describe(fault, database, command, failure), write_index);
  };
  if (!reply["ok"].is_truthy()) fail(reply, std::nullopt);
  if (const bson::Value first = reply["writeErrors"].first(); first.present()) {
    fail(first, first["index"].as_int64());
  }
  if (const bson::Value concern = reply["writeConcernError"]; concern.present()) fail(concern, std::nullopt);
}

}  // namespace viewtide::mongo
