#include "mongo/pool.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace viewtide::mongo {
namespace {

constexpr int32_t kServerSelectionMilliseconds = 15'000;
constexpr int32_t kBriefCallMilliseconds = 10'000;

// libmongoc starts itself before main. It would keep counters in a file under /dev/shm, which a process that
// is killed leaves behind.
[[gnu::constructor(101)]] void keep_counters_in_memory() {
  setenv("MONGOC_DISABLE_SHM", "1", /*overwrite=*/0);
}

// Left alone, the driver gives up on any query after 5 minutes. A limit in the URI has to allow for the
// longest query, so it does not lengthen a brief call.
int32_t time_limit(const mongoc_uri_t* uri, Calls calls) {
  const int32_t chosen = mongoc_uri_get_option_as_int32(uri, MONGOC_URI_SOCKETTIMEOUTMS, INT32_MAX);
  return calls == Calls::brief ? std::min(chosen, kBriefCallMilliseconds) : chosen;
}

}  // namespace

Pool::Pool(const std::string& uri, Calls calls) {
  const UriHandle parsed(mongoc_uri_new(uri.c_str()));
  if (!mongoc_uri_has_option(parsed.get(), MONGOC_URI_SERVERSELECTIONTIMEOUTMS)) {
    mongoc_uri_set_option_as_int32(parsed.get(), MONGOC_URI_SERVERSELECTIONTIMEOUTMS,
                                   kServerSelectionMilliseconds);
  }
  mongoc_uri_set_option_as_int32(parsed.get(), MONGOC_URI_SOCKETTIMEOUTMS, time_limit(parsed.get(), calls));
  if (mongoc_uri_get_appname(parsed.get()) == nullptr) mongoc_uri_set_appname(parsed.get(), "viewtide");
  bson_error_t error;
  pool_.reset(mongoc_client_pool_new_with_error(parsed.get(), &error));
  if (!pool_) throw_driver_error(error);
  mongoc_client_pool_set_error_api(pool_.get(), MONGOC_ERROR_API_VERSION_2);
  // The threads that work bound the loans. Past a limit of its own, one could wait for itself.
  mongoc_client_pool_max_size(pool_.get(), UINT32_MAX);
}

Pool::~Pool() {
  idle_.clear();
  // Otherwise the driver would search for a server once more, to end its sessions there.
  if (retired_) mongoc_client_reset(lend()->client.get());
}

std::unique_ptr<Pool::Loan> Pool::lend() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    return std::make_unique<Loan>(Loan{.client = {mongoc_client_pool_pop(pool_.get()), {pool_.get()}}});
  }
  std::unique_ptr<Loan> loan = std::move(idle_.back());
  idle_.pop_back();
  return loan;
}

void Pool::take_back(std::unique_ptr<Loan> loan) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(loan));
}

std::shared_ptr<Pool> Pools::get(const std::string& uri, Calls calls) {
  std::shared_ptr<Pool> retired;  // ending it takes a moment, which is spent outside the lock
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Pool>& pool = pools_.at(static_cast<size_t>(calls));
  if (!pool || pool->is_retired()) retired = std::exchange(pool, std::make_shared<Pool>(uri, calls));
  return pool;
}

}  // namespace viewtide::mongo
