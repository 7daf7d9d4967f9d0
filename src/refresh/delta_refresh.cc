#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "base/hash.h"
#include "base/log.h"
#include "base/pause_point.h"
#include "refresh/backlog.h"
#include "refresh/head_start.h"
#include "refresh/propagation.h"
#include "refresh/recomputation.h"
#include "refresh/restores.h"
#include "refresh/source_step.h"
#include "state/layout.h"

namespace viewtide::refresh {
namespace {

using Phase = Bookmark::Phase;

// Lists changes while the state is being opened, which takes about as long.
HeadStart take_head_start(const Attempt& attempt, Backlog& backlog) {
  const publish::Record& record = attempt.delivery.record();
  if (!attempt.workspace.is_opening() || !record.settled || attempt.delivery.doubt()) return {};
  // A scan that was cut short has left the record's checkpoint behind.
  const auto worth = [&] {
    const bool wanted = attempt.local_state().bookmark().since == record.checkpoint;
    return wanted ? backlog.worth_of_listing() : Duration::zero();
  };
  return {*attempt.tracker, {record.checkpoint, attempt.tracker->position(), worth}};
}

// One refresh over the local state as it stands: detect, evaluate, operators, outbox, publish.
class DeltaRun {
 public:
  explicit DeltaRun(const Attempt& attempt)
      : attempt_(attempt),
        backlog_(attempt),
        head_start_(take_head_start(attempt, backlog_)),
        plan_(attempt.source.plan),
        state_(attempt.local_state()),
        dataflow_(state_.dataflow()),
        bookmark_(state_.bookmark()) {
    attempt.quarantine.clear();
  }

  // Why the state cannot be trusted, if it cannot.
  std::optional<Doubt> doubt() const {
    auto doubt = attempt_.delivery.doubt();
    if (bookmark_.format == 0) return doubt.value_or(Doubt{Cause::state, "there is no local state"});
    if (bookmark_.format != state::kFormat) {
      return doubt.value_or(
          Doubt{Cause::state, fmt::format("the local state was written by {} release",
                                          bookmark_.format > state::kFormat ? "a newer" : "an older")});
    }
    if (bookmark_.definition != plan_.definition || bookmark_.inputs != attempt_.source.identity) {
      return doubt.value_or(Doubt{Cause::state, "the local state is of another definition or source"});
    }
    if (bookmark_.plan != plan_.dataflow_digest) {
      return doubt.value_or(
          Doubt{Cause::state, "the local state is laid out for another plan of the same pipeline"});
    }
    const publish::Record& record = attempt_.delivery.record();
    // The record vouches only for what has been published.
    if (bookmark_.phase != Phase::following || bookmark_.since != record.checkpoint) {
      if (auto restored = doubt_inputs(attempt_.client, attempt_.delivery.provenance(), bookmark_.provenance,
                                       Kept::apart)) {
        return restored;
      }
    }
    // Until its first row is published, the state depends on the source alone.
    if (bookmark_.phase != Phase::following) return std::nullopt;
    if (doubt) return doubt;
    if ((record.contents.version != bookmark_.version &&
         record.contents.version != bookmark_.version_before) ||
        record.sequence < dataflow_.outbox().acknowledged_sequence()) {
      return Doubt{Cause::state, "the local state is not the one that the target was last written from"};
    }
    return std::nullopt;
  }

  // The store must be empty.
  void start(const Doubt& doubt) {
    bookmark_ = {.format = state::kFormat,
                 .definition = plan_.definition,
                 .plan = plan_.dataflow_digest,
                 .inputs = attempt_.source.identity,
                 .provenance = attempt_.delivery.provenance(),
                 .doubt = doubt,
                 .since = attempt_.tracker->position()};
    attempt_.delivery.note_sweep(attempt_.point.as_of());
    dataflow_.start();
    state_.commit();
  }

  void run() {
    Outcome& outcome = attempt_.outcome;
    if (bookmark_.phase != Phase::following) {
      outcome.mode = attempt_.delivery.is_first() ? Mode::build : Mode::rescan;
      outcome.reason = bookmark_.doubt.reason;
      outcome.cause = bookmark_.doubt.cause;
      attempt_.delivery.take_note_of(bookmark_.doubt);
      attempt_.delivery.announce_build();
    }
    outcome.slice_start = bookmark_.phase == Phase::following ? bookmark_.since : bson::Owned();
    open_sources();
    if (const Date now = attempt_.point.as_of(); attempt_.delivery.sweep_is_due(now)) {
      attempt_.delivery.note_sweep(now);
    }
    if (const auto& stretch = attempt_.request.stretch) {
      mark_dirty(*detect::make_query_feed(attempt_.point, {{plan_.source, stretch->filter(attempt_.view)}},
                                          attempt_.view.batch_size));
    }
    run_passes();
    if (outcome.mode == Mode::idle &&
        (outcome.changes + outcome.documents_read > 0 || !dataflow_.outbox().empty())) {
      outcome.mode = Mode::incremental;
    }
    deliver();
    if (!attempt_.workspace.stays_open()) state_.store().finish_tidying();
  }

 private:
  void open_sources() {
    for (size_t step = 0; step < plan_.dataflow.steps.size(); ++step) {
      const bool reads_input = plan_.dataflow.steps[step].input.has_value();
      if (reads_input) {
        attempt_.outcome.changes += dataflow_.dirty(step).count();  // left by a refresh that did not finish
      }
      sources_.push_back(reads_input ? std::make_unique<SourceStep>(attempt_, state_, step) : nullptr);
    }
  }

  // A pass that gets no further with a scan is one in which the changes alone outlasted the snapshot.
  void run_passes() {
    constexpr int kMostPasses = 10;
    for (int passes = 1; passes <= kMostPasses; ++passes) {
      const std::pair scanned(bookmark_.scan_step, bookmark_.scanned);
      const bson::Owned end = attempt_.tracker->position();
      const Pass pass(attempt_, state_);
      if (end != bookmark_.since) {
        const detect::Slice slice{bookmark_.since, end, [this] { return backlog_.worth_of_listing(); }};
        mark_dirty(*head_start_.changes(*attempt_.tracker, slice));
      }
      bookmark_.since = end;
      bookmark_.provenance = attempt_.delivery.provenance();
      state_.commit();
      if (pass.is_current() && run_steps(pass)) return;
      pause_point("point_moved");
      if (scanned != std::pair(bookmark_.scan_step, bookmark_.scanned)) passes = 0;
    }
    throw Error(
        "changes keep coming faster than they can be read within the server's snapshot window; try again, or "
        "shorten the `lookback`");
  }

  void mark_dirty(detect::Feed& feed) {
    Progress progress(attempt_.view.name + ": listing", "changes", 0);
    for (auto changes = feed.next(); !changes.empty(); changes = feed.next()) {
      pause_point("detected");
      attempt_.delivery.check_lease();
      for (size_t step = 0; step < sources_.size(); ++step) {
        for (const detect::Change& change : changes) {
          if (plan_.dataflow.steps[step].input == change.input) sources_[step]->mark_dirty(change.id);
        }
      }
      state_.store().commit_if_large();
      attempt_.outcome.changes += static_cast<int64_t>(changes.size());
      repeated_ += std::ranges::count_if(changes, &detect::Change::repeated);
      backlog_.weigh(attempt_.outcome.changes - repeated_);
      progress.advance(static_cast<int64_t>(changes.size()));
    }
  }

  // False if the read point moved on the way.
  bool run_steps(const Pass& pass) {
    const std::vector<plan::Step>& steps = plan_.dataflow.steps;
    attempt_.quarantine.release_all(publish::Rejection::Kind::group);  // each is still queued
    if (std::ranges::any_of(sources_,
                            [](const auto& source) { return source && source->may_change_a_join(); })) {
      dataflow_.retry_excused();
    }

    for (size_t step = 0; step < steps.size() && !dataflow_.bypasses(step); ++step) {
      sources_[step] ? sources_[step]->run(pass) : propagate(pass, step);
      if (!pass.is_current()) return false;
      const size_t op = steps[step].op;
      if (step + 1 < steps.size() && steps[step + 1].op == op) continue;
      while (dataflow_.catch_up(op)) {
        pause_point("caught_up");
        attempt_.delivery.check_lease();
      }
      const auto& kind = plan_.dataflow.operators[op].kind;
      if (std::holds_alternative<plan::Join>(kind)) dataflow_.spread(op);
      if (std::holds_alternative<plan::Partitions>(kind)) recompute(pass, steps[step]);
    }
    if (bookmark_.phase == Phase::scanning) bookmark_.phase = Phase::scanned;
    return true;
  }

  void deliver() {
    Delivery& delivery = attempt_.delivery;
    delta::Outbox& outbox = dataflow_.outbox();
    const Checkpoint checkpoint{attempt_.point.as_of(), bookmark_.since};
    if (attempt_.outcome.mode == Mode::idle && delivery.record().settled) return delivery.settle(checkpoint);
    if (bookmark_.phase != Phase::following) delivery.compare(outbox);

    // A new target takes its rows out of the outbox only at the end, so a crash before then loses no scan.
    const bool creating = !delivery.target_exists();
    if (!creating) bookmark_.phase = Phase::following;
    bookmark_.version_before = delivery.record().contents.version;
    bookmark_.version = random_token();
    state_.commit();
    pause_point("outbox_durable");
    // Until the sync, a power cut can leave the state at a version that the record has left behind, which
    // costs a rescan.
    auto saving = std::async(std::launch::async, [&] {
      if (attempt_.request.pace != Request::Pace::continuous_busy) state_.store().sync();
      // While the server writes the rows. Otherwise the next process would have to replay these commits.
      if (!attempt_.workspace.stays_open()) state_.store().start_tidying();
    });
    delivery.publish(outbox, bookmark_.version, checkpoint);
    saving.get();
    bookmark_.phase = Phase::following;
    backlog_.measure();
    state_.commit();
    if (creating) {
      outbox.acknowledge_all(delivery.fence().sequence(),
                             attempt_.quarantine.ids(publish::Rejection::Kind::row));
    }
    pause_point("outbox_cleared");
  }

  const Attempt& attempt_;
  Backlog backlog_;
  HeadStart head_start_;
  const plan::Plan& plan_;
  LocalState& state_;
  delta::Dataflow& dataflow_;
  Bookmark& bookmark_;
  int64_t repeated_ = 0;  // changes that are no backlog, since they would be listed again after a rescan too
  std::vector<std::unique_ptr<SourceStep>> sources_;  // by step; null for one that reads an operator
};

// Goes on from the local state. If that turns out to be impossible, says why it takes a rescan.
std::optional<Doubt> try_to_go_on(const Attempt& attempt) {
  try {
    DeltaRun run(attempt);
    if (auto doubt = run.doubt()) return doubt;
    run.run();
    return std::nullopt;
  } catch (const detect::Discontinuity& gap) {
    return Doubt::of(gap);
  } catch (const state::Damaged& error) {
    return Doubt{Cause::state, error.what()};
  }
}

}  // namespace

void refresh_by_delta(const Attempt& attempt) {
  constexpr int kMostScans = 3;
  auto doubt = attempt.request.rescan ? attempt.request.rescan : try_to_go_on(attempt);
  for (int scans = 1; doubt; ++scans) {
    if (!attempt.delivery.is_first()) {
      log::info(fmt::format("{}: rescanning, because {}", attempt.view.name, doubt->reason));
    }
    attempt.workspace.erase_state();
    try {
      DeltaRun run(attempt);
      run.start(*doubt);
      return run.run();
    } catch (const detect::Discontinuity& error) {
      if (scans == kMostScans) {
        throw Error(
            fmt::format("gave up after {} scans, because each time {}. The oplog window must be longer than "
                        "the server's snapshot window; enlarge it with replSetResizeOplog",
                        scans, error.what()));
      }
      doubt = Doubt::of(error);
      attempt.point.advance();
    }
  }
}

}  // namespace viewtide::refresh
