#include "admin/task.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/log.h"
#include "refresh/retry.h"

namespace viewtide::admin {
namespace {

using bson::doc;

constexpr Duration kAnswerPollInterval{100};

bson::Owned encode(const Task& task, const std::string& definition) {
  const auto& backfill = task.backfill;
  return doc(
      {{"definition", definition},
       {"rescan", task.request.rescan ? bson::Owned(task.request.rescan->text) : bson::Owned()},
       {"adopt", task.request.adopt},
       {"confirmed", task.request.confirmed},
       {"retry", task.request.retries_quarantine},
       {"backfill", backfill ? doc({{"from", backfill->from}, {"to", backfill->to}, {"thaw", backfill->thaw}})
                             : bson::Owned()}});
}

Task decode(bson::Value fields) {
  Task task{.request = {.adopt = fields["adopt"].is_truthy(), .confirmed = fields["confirmed"].is_truthy()}};
  task.request.retries_quarantine = fields["retry"].is_truthy();
  if (fields["rescan"].present()) {
    task.request.rescan = {control::RescanCause::requested, std::string(fields["rescan"].as_string())};
  }
  if (const bson::Value range = fields["backfill"]; range.present()) {
    task.backfill = {std::string(range["from"].as_string()), std::string(range["to"].as_string()),
                     range["thaw"].is_truthy()};
  }
  return task;
}

std::optional<control::Holding> service_holding(mongo::Client& client, const control::RecordId& id) {
  auto lease = control::read_lease(client, id);
  return lease && !lease->ended && lease->holder == control::Holder::service ? lease : std::nullopt;
}

// Missing once no service holds the view any more.
bson::Owned await_answer(mongo::Client& client, const control::RecordId& id, const std::string& job) {
  for (;; std::this_thread::sleep_for(kAnswerPollInterval)) {
    const bool held = service_holding(client, id).has_value();
    const control::ServiceRequests requests = control::read_requests(client, id);
    const auto found = std::ranges::find(requests.jobs, job, &control::Job::id);
    if (found == requests.jobs.end()) {
      throw Error("the work was withdrawn before the service had done it; run the command again");
    }
    if (found->answer.present() || !held) return found->answer;
  }
}

}  // namespace

control::Outcome run_or_hand_over(config::Connections& connections, const config::Config& config,
                                  const config::View& view, const Task& task) {
  const control::RecordId id = control::RecordId::of(view);
  mongo::Client& client = connections.target();
  while (true) {
    std::optional<control::Holding> service;
    try {
      refresh::Refresher refresher(connections, config, view);
      return task.run(refresher);
    } catch (const preflight::Redefined&) {
      throw;
    } catch (const HeldElsewhere&) {
      service = service_holding(client, id);
      if (!service) throw;
    }
    log::info(fmt::format("{}: handing this to the service at {}, and waiting for it", view.name,
                          service->process));
    const std::string job = control::post_job(
        client, id, encode(task, preflight::preview_source(connections.source(), view).plan.definition));
    bson::Owned answer;
    refresh::with_retries(connections, view.name, [&] {
      if (!answer.present()) answer = await_answer(client, id, job);
      control::remove_job(client, id, job);
    });
    const std::string error(answer["error"].as_string());
    if (answer["usage"].is_truthy()) throw UsageError(error);
    if (!error.empty()) throw Error(error);
    if (answer.present()) return control::Outcome::from_bson(answer);
  }
}

std::optional<control::Outcome> run_job(refresh::Refresher& refresher, const control::Job& job) {
  config::Connections& connections = refresher.connections();
  std::optional<control::Outcome> outcome;
  bson::Owned answer;
  try {
    // A consent to delete rows is for the definition that the person had in front of them.
    if (preflight::preview_source(connections.source(), refresher.view()).plan.definition !=
        job.task["definition"].as_string()) {
      throw Error(
          "the service that holds this view has another definition of it; send it SIGHUP to read the file "
          "again");
    }
    answer = outcome.emplace(decode(job.task).run(refresher)).to_bson();
  } catch (const HeldElsewhere&) {
    throw;
  } catch (const Stopped&) {
    throw;
  } catch (const Error& error) {
    answer = doc({{"error", error.what()}, {"usage", dynamic_cast<const UsageError*>(&error) != nullptr}});
  }
  control::answer_job(connections.target(), control::RecordId::of(refresher.view()), job.id, answer);
  return outcome;
}

}  // namespace viewtide::admin
