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
};

// For any number of views in one database, by one query. Each of the views has an entry.
std::map<std::string, Surveyed> survey(mongo::Client& client, const std::string& database,
                                       const std::vector<std::string>& views);

}  // namespace viewtide::control
