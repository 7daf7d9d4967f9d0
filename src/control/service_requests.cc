#include "control/service_requests.h"

#include <algorithm>

#include "base/hash.h"
#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::control {
namespace {

using bson::array;
using bson::doc;

constexpr int kMostJobs = 20;

void update(mongo::Client& client, const RecordId& id, bson::Value statement) {
  client.run_durably(id.database,
                     doc({{"update", id.collection("orders").collection}, {"updates", array({statement})}}));
}

void upsert(mongo::Client& client, const RecordId& id, bson::Value change) {
  update(client, id,
         doc({{"q", doc("_id", id.view)},
              {"u", bson::with(change, "$setOnInsert", doc("format", kRecordFormat))},
              {"upsert", true}}));
}

}  // namespace

ServiceRequests ServiceRequests::from_bson(bson::Value stored) {
  ServiceRequests requests{.paused = stored["paused"].is_truthy()};
  for (const auto& [index, job] : stored["jobs"]) {
    requests.jobs.push_back({std::string(job["id"].as_string()), job["task"], job["answer"]});
  }
  return requests;
}

const Job* ServiceRequests::next_job() const {
  const auto found = std::ranges::find_if(jobs, [](const Job& job) { return !job.answer.present(); });
  return found == jobs.end() ? nullptr : &*found;
}

ServiceRequests read_requests(mongo::Client& client, const RecordId& id) {
  return ServiceRequests::from_bson(mongo::find_one(client, id.collection("orders"), doc("_id", id.view)));
}

void set_paused(mongo::Client& client, const RecordId& id, bool paused) {
  upsert(client, id, doc("$set", doc("paused", paused)));
}

std::string post_job(mongo::Client& client, const RecordId& id, bson::Value task) {
  std::string job = random_token();
  upsert(client, id,
         doc("$push", doc("jobs", doc({{"$each", array({doc({{"id", job}, {"task", task}})})},
                                       {"$slice", -kMostJobs}}))));
  return job;
}

void answer_job(mongo::Client& client, const RecordId& id, const std::string& job, bson::Value answer) {
  update(client, id,
         doc({{"q", doc({{"_id", id.view}, {"jobs.id", job}})},
              {"u", doc("$set", doc("jobs.$.answer", answer))}}));
}

void remove_job(mongo::Client& client, const RecordId& id, const std::string& job) {
  update(client, id, doc({{"q", doc("_id", id.view)}, {"u", doc("$pull", doc("jobs", doc("id", job)))}}));
}

void delete_requests(mongo::Client& client, const RecordId& id) {
  const bson::Owned requests = doc({{"q", doc("_id", id.view)}, {"limit", 1}});
  client.run_durably(id.database,
                     doc({{"delete", id.collection("orders").collection}, {"deletes", array({requests})}}));
}

}  // namespace viewtide::control
