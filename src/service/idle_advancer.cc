#include "service/idle_advancer.h"

#include <algorithm>

#include "base/error.h"

namespace viewtide::service {
namespace {

using namespace std::chrono_literals;

// Longer than a lone view's idle interval, which therefore never needs this.
constexpr Duration kAdvanceAfter = 5s;
constexpr Duration kMarkLife = 2s;

void refresh_instead(std::span<ViewRunner* const> runners) {
  for (ViewRunner* runner : runners) {
    runner->mailbox().ask_for_check();
    runner->wake();
  }
}

}  // namespace

IdleAdvancer::Pending IdleAdvancer::prepare(std::span<const std::shared_ptr<ViewRunner>> runners,
                                            Database& known, Duration period) {
  if (known.since_advance.elapsed() < kAdvanceAfter) return {};
  std::vector<ViewRunner*> idle;
  std::set<mongo::Namespace> inputs;

  for (const auto& runner : runners) {
    const auto view = runner->mailbox().idle_view();
    if (!view || view->age.elapsed() < kAdvanceAfter) continue;
    idle.push_back(runner.get());
    for (const mongo::Collection& input : view->inputs) inputs.insert(input.name);
  }
  if (idle.empty()) return {};
  known.since_advance = {};

  try {
    // What upstream views had written by then is in the oplog before the mark.
    const bool is_sharded = mark_ && mark_->topology == mongo::Topology::sharded;
    const Duration life = is_sharded ? std::max(kMarkLife, period) : kMarkLife;
    fix_mark(inputs, std::min(life, known.since_writers.elapsed()));
    if (has_told_of(mark_.value(), inputs)) return {std::move(idle), known.writers};
  } catch (const Error&) {
    connections_.reconnect();
  }
  refresh_instead(idle);
  return {};
}

void IdleAdvancer::advance(const std::string& database, Pending pending) {
  if (pending.runners.empty()) return;
  try {
    advance_to(mark_.value(), database, pending.runners, std::move(pending.writers));
  } catch (const Error&) {
    connections_.reconnect();
    refresh_instead(pending.runners);
  }
}

void IdleAdvancer::fix_mark(const std::set<mongo::Namespace>& inputs, Duration oldest) {
  mongo::Client& client = connections_.source();
  if (!mark_ || mark_->age.elapsed() >= oldest) {
    mark_.reset();
    const Stopwatch age;
    const mongo::Deployment deployment = mongo::describe_deployment(client);
    mark_ = {.as_of = deployment.now, .topology = deployment.topology, .age = age};
  }
  for (const mongo::Namespace& input : inputs) {
    const bool is_covered =
        mark_->topology == mongo::Topology::sharded ? mark_->inputs.contains(input) : !mark_->inputs.empty();
    if (is_covered) continue;
    mark_->time = std::max(mark_->time, detect::time_of_latest_write(client, input));
    mark_->inputs.insert(input);
  }
}

bool IdleAdvancer::has_told_of(const Mark& mark, const std::set<mongo::Namespace>& inputs) {
  return std::ranges::all_of(inputs, [&](const mongo::Namespace& input) {
    return streams_.of(input.database)->has_told_of(mark.time, [&] {
      detect::push_oplog(connections_.source(), mark.topology,
                         {.database = input.database, .collections = {input.collection}});
    });
  });
}

// The stream has told each runner of its changes up to the mark, so one that is idle now has had none.
void IdleAdvancer::advance_to(const Mark& mark, const std::string& database,
                              std::span<ViewRunner* const> runners, std::vector<control::Writer> writers) {
  std::vector<control::IdleAdvance> advances;
  std::vector<ViewRunner*> advanced;
  for (ViewRunner* runner : runners) {
    const config::View& view = runner->view();
    const auto idle = runner->mailbox().idle_view();
    if (!idle || idle->checkpoint > mark.time || mark.as_of >= idle->until) continue;
    control::Freshness upstream;
    for (const control::Writer& writer : writers) {
      const bool is_read =
          std::ranges::count(idle->inputs, writer.footprint.target, &mongo::Collection::name) > 0;
      if (is_read && idle->reader && writer.is_upstream_of(view.record_name, *idle->reader)) {
        upstream.limit_to(writer.freshness);
      }
    }
    const control::Freshness freshness = upstream.of_reader(view, idle->strategy, mark.as_of);
    // Its upstream view may have been dropped.
    const bool lacks_upstream = idle->reader && upstream.has_no_upstream_view();
    if (lacks_upstream) refresh_instead({&runner, 1});
    if (lacks_upstream || freshness.as_of <= idle->as_of) continue;
    advances.push_back({view.record_name,
                        idle->version,
                        {idle->checkpoint, mark.time},
                        freshness.as_of,
                        freshness.stale_at});
    advanced.push_back(runner);
    // If it has written no row since its record was read, those that read it can move on with it.
    const auto own = std::ranges::find(writers, view.record_name, &control::Writer::view);
    if (own != writers.end() && own->sequence == idle->version.sequence) own->freshness = freshness;
  }
  if (!advances.empty() && !control::advance_idle_views(connections_.target(), database, advances)) {
    std::erase_if(advanced, [](ViewRunner* runner) { return !runner->mailbox().idle_view(); });
    if (advanced.size() == advances.size()) refresh_instead(advanced);
  }
}

}  // namespace viewtide::service
