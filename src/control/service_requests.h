#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/record.h"
#include "mongo/client.h"

// What commands tell the service about a view, in _viewtide.orders.
namespace viewtide::control {

// Work that a command has handed to the service that holds a view.
struct Job {
  std::string id;
  bson::Owned task;
  bson::Owned answer;  // missing until the service has done it, or failed
};

struct ServiceRequests {
  bool paused = false;
  std::vector<Job> jobs;  // oldest first

  static ServiceRequests from_bson(bson::Value stored);
  // Null if there is none.
  const Job* next_job() const;
};

ServiceRequests read_requests(mongo::Client& client, const RecordId& id);
void set_paused(mongo::Client& client, const RecordId& id, bool paused);
// Returns the job's id. Only the latest few jobs are kept, so those whose commands were killed do not pile
// up.
std::string post_job(mongo::Client& client, const RecordId& id, bson::Value task);
void answer_job(mongo::Client& client, const RecordId& id, const std::string& job, bson::Value answer);
void remove_job(mongo::Client& client, const RecordId& id, const std::string& job);
void delete_requests(mongo::Client& client, const RecordId& id);

}  // namespace viewtide::control
