#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "control/lease.h"
#include "control/service_requests.h"

namespace viewtide::control {

// What the _viewtide.* collections hold about one view.
struct Surveyed {
  Date now;  // by the server's clock; unset if they hold nothing
  std::optional<Record> record;
  bool is_unreadable = false;  // a newer release has written the record
  std::optional<Holding> lease;
  ServiceRequests requests;

  // Its token, or empty.
  std::string running_lease() const { return lease && !lease->ended ? lease->token : ""; }
};

struct Survey {
  std::map<std::string, Surveyed> views;
  std::vector<Writer> writers;
};

// By one query: any number of views in one database, each of which gets an entry, and whichever views write
// the collections that they read there.
Survey survey(mongo::Client& client, const std::string& database, const std::vector<std::string>& views,
              const std::vector<std::string>& read);

}  // namespace viewtide::control
