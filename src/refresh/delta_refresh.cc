#include <fmt/core.h>

#include <future>
#include <map>

#include "base/hash.h"
#include "base/log.h"
#include "base/pause_point.h"
#include "base/progress.h"
#include "bson/ordered_key.h"
#include "detect/sweep.h"
#include "refresh/attempt.h"
#include "refresh/bookmark.h"
#include "refresh/propagation.h"
#include "refresh/rejected_documents.h"
#include "refresh/source_reader.h"
#include "state/layout.h"

namespace viewtide::refresh {
namespace {

using Phase = Bookmark::Phase;

// One pass over the local state as it is on disk: detect, evaluate, operators, outbox, publish.
class DeltaRun {
 public:
  explicit DeltaRun(const Attempt& attempt)
      : attempt_(attempt),
        plan_(attempt.source.plan),
        store_(attempt.folder.store_path()),
        dataflow_(plan_, delta::RowKey(attempt.view.key), store_),
        reader_(attempt.point, attempt.view, attempt.source.catalog, plan_.steps.front().pipeline,
                plan_.options),
        rejected_(store_, attempt.quarantine) {
    attempt.quarantine.clear();
  }

  // Takes up the state on disk, or says why it cannot be trusted.
  std::optional<std::string> resume() {
    const auto stored = Bookmark::read(store_);
    auto doubt = attempt_.delivery.doubt();
    if (!stored) return doubt.value_or("there is no local state");
    bookmark_ = *stored;
    if (bookmark_.format != state::kFormat) return "the local state was written by a newer release";
    if (bookmark_.definition != plan_.definition || bookmark_.inputs != attempt_.source.identity) {
      return doubt.value_or("the local state is of another definition or source");
    }
    // Until its first row is published, the state depends on the source alone.
    if (bookmark_.phase != Phase::following) return std::nullopt;
    if (doubt) return doubt;
    const publish::Record& record = attempt_.delivery.record();
    if ((record.contents.version != bookmark_.version &&
         record.contents.version != bookmark_.version_before) ||
        record.sequence < dataflow_.output().acknowledged_sequence()) {
      return "the local state is not the one that the target was last written from";
    }
    return std::nullopt;
  }

  // The store must be empty.
  void start(const std::string& reason) {
    bookmark_ = {.format = state::kFormat,
                 .definition = plan_.definition,
                 .inputs = attempt_.source.identity,
                 .reason = reason,
                 .since = attempt_.tracker->position()};
    attempt_.delivery.note_sweep(attempt_.point.as_of());
    commit();
  }

  void run() {
    Outcome& outcome = attempt_.outcome;
    if (bookmark_.phase != Phase::following) {
      outcome.mode = attempt_.delivery.is_first() ? Mode::build : Mode::rescan;
      outcome.reason = bookmark_.reason;
      attempt_.delivery.announce_build();
    }
    outcome.slice_start = bookmark_.phase == Phase::following ? bookmark_.since : bson::Owned();
    for (const bson::Owned& id : rejected_.ids()) read_again({{.id = id}});
    catch_up();
    if (bookmark_.phase == Phase::scanning) scan();
    if (attempt_.delivery.sweep_is_due(attempt_.point.as_of())) sweep();
    if (const auto& stretch = attempt_.request.stretch) {
      read_all(*detect::make_query_feed(attempt_.point,
                                        {{attempt_.view.source, stretch->filter(attempt_.view)}},
                                        attempt_.view.batch_size));
    }
    catch_up();
    propagate(attempt_.client, attempt_.view, plan_, dataflow_, attempt_.quarantine);
    if (outcome.mode == Mode::idle &&
        (outcome.changes + outcome.documents_read > 0 || !dataflow_.output().outbox_empty())) {
      outcome.mode = Mode::incremental;
    }
    deliver();
    store_.finish_tidying();
  }

 private:
  // Reading can move the read point, and then there is another slice to take.
  void catch_up() {
    constexpr int kMostSlices = 10;
    int slices = 0;
    for (bson::Owned end = attempt_.tracker->position(); end != bookmark_.since;
         end = attempt_.tracker->position()) {
      if (++slices > kMostSlices) {
        throw Error(
            "changes keep coming faster than they can be read within the server's snapshot window; try "
            "again, or shorten the `lookback`");
      }
      read_all(*attempt_.tracker->changes(bookmark_.since, end));
      bookmark_.since = end;
      commit();
    }
  }

  void read_all(detect::Feed& feed) {
    Progress progress(attempt_.view.name + ": applying", "changes", 0);
    for (auto changes = feed.next(); !changes.empty(); changes = feed.next()) {
      pause_point("detected");
      attempt_.outcome.changes += static_cast<int64_t>(changes.size());
      read_again(changes);
      progress.advance(static_cast<int64_t>(changes.size()));
    }
  }

  void sweep() {
    const Date began = attempt_.point.as_of();
    detect::sweep(attempt_.point, attempt_.view, dataflow_.ledger(0),
                  mongo::estimate_count(attempt_.client, attempt_.view.source),
                  [&](std::span<const std::string> gone) {
                    attempt_.outcome.changes += static_cast<int64_t>(gone.size());
                    dataflow_.apply(0, gone, dataflow_.read_ledger(0, gone), {});
                    commit_documents();
                  });
    attempt_.delivery.note_sweep(began);
  }

  void read_again(const std::vector<detect::Change>& dirty) {
    std::map<std::string, bson::Value> distinct;
    for (const detect::Change& change : dirty) distinct.emplace(bson::ordered_key(change.id), change.id);
    // The scan will get to these, and counts on their being absent from the ledger.
    if (bookmark_.phase == Phase::scanning) {
      distinct.erase(distinct.lower_bound(scan_frontier()), distinct.end());
    }
    std::vector<std::string> origins;
    std::vector<bson::Value> ids;
    for (const auto& [origin, id] : distinct) {
      origins.push_back(origin);
      ids.push_back(id);
    }
    // The ledger is read while the server evaluates.
    const auto ledger =
        std::async(std::launch::async, [&] { return dataflow_.read_ledger(0, origins); }).share();
    for (size_t done = 0; done < ids.size();) {
      attempt_.delivery.check_lease();
      const Evaluation evaluation = reader_.read_ids(std::span(ids).subspan(done));
      const auto read = std::span(origins).subspan(done, evaluation.inputs);
      evaluation.error ? rejected_.reject(ids[done], *evaluation.error) : rejected_.accept(read);
      dataflow_.apply(0, read, std::span(ledger.get()).subspan(done), evaluation.documents);
      count(evaluation);
      commit_documents();
      done += evaluation.inputs;
    }
  }

  std::string scan_frontier() const {
    return bookmark_.scan_from.present() ? bson::ordered_key(bookmark_.scan_from) : "";
  }

  // The server reads the next page while we apply this one.
  void scan() {
    Progress progress(attempt_.view.name + ": scanning", "documents",
                      mongo::estimate_count(attempt_.client, attempt_.view.source), bookmark_.scanned);
    const auto read_ahead = [this](const bson::Owned& from) {
      return std::async(std::launch::async, [this, from] { return reader_.read_page(from); });
    };
    pause_point("scan_started");
    auto coming = read_ahead(bookmark_.scan_from);
    while (bookmark_.phase == Phase::scanning) {
      const SourceReader::Page page = coming.get();
      if (page.evaluation.error) {
        if (attempt_.quarantine.halts()) commit();  // the next refresh goes on from here
        rejected_.reject(page.culprit, *page.evaluation.error);
      }
      attempt_.delivery.check_lease();
      // Catching up at each new snapshot keeps a long scan from needing a long oplog.
      const bool point_moved = attempt_.tracker->position() != bookmark_.since;
      if (page.next.present() && !point_moved) coming = read_ahead(page.next);

      dataflow_.apply_unseen(0, page.evaluation.documents);
      bookmark_.scan_from = page.next;
      bookmark_.scanned += static_cast<int64_t>(page.evaluation.inputs);
      if (!page.next.present()) bookmark_.phase = Phase::scanned;
      count(page.evaluation);
      if (bookmark_.phase == Phase::scanned || point_moved || is_time_to_commit()) commit_documents();
      progress.advance(static_cast<int64_t>(page.evaluation.inputs));

      if (!point_moved) continue;
      pause_point("point_moved");
      catch_up();
      if (page.next.present()) coming = read_ahead(page.next);
    }
  }

  void deliver() {
    Delivery& delivery = attempt_.delivery;
    delta::Output& output = dataflow_.output();
    const Checkpoint checkpoint{attempt_.point.as_of(), bookmark_.since};
    if (attempt_.outcome.mode == Mode::idle && delivery.record().settled) return delivery.settle(checkpoint);

    if (bookmark_.phase != Phase::following) delivery.compare(output);
    // A new target takes its rows out of the outbox only at the end, so a crash before then loses no scan.
    const bool creating = !delivery.target_exists();
    if (!creating) bookmark_.phase = Phase::following;
    bookmark_.version_before = delivery.record().contents.version;
    bookmark_.version = random_token();
    commit();
    store_.sync();
    pause_point("outbox_durable");
    store_.start_tidying();
    delivery.publish(output, bookmark_.version, checkpoint);
    if (creating) {
      bookmark_.phase = Phase::following;
      commit();
      output.acknowledge_all(delivery.fence().sequence(),
                             attempt_.quarantine.ids(publish::Rejection::Kind::row));
    }
    pause_point("outbox_cleared");
  }

  void count(const Evaluation& evaluation) {
    attempt_.outcome.documents_read += static_cast<int64_t>(evaluation.inputs);
    uncommitted_ += evaluation.inputs;
  }

  // Each commit writes every touched group again, so a scan commits rarely, but never risks much work.
  bool is_time_to_commit() const {
    return dataflow_.is_full() || uncommitted_ >= attempt_.view.batch_size ||
           since_commit_.elapsed() > std::chrono::seconds(5);
  }

  void commit_documents() {
    pause_point("evaluated");
    commit();
    pause_point("committed");
  }

  void commit() {
    bookmark_.write(store_);
    dataflow_.commit();
    uncommitted_ = 0;
    since_commit_ = {};
  }

  const Attempt& attempt_;
  const plan::Plan& plan_;
  state::Store store_;
  delta::Dataflow dataflow_;
  SourceReader reader_;
  RejectedDocuments rejected_;
  Bookmark bookmark_;
  size_t uncommitted_ = 0;
  Stopwatch since_commit_;
};

// Goes on from the local state. If that turns out to be impossible, returns the reason for a rescan.
std::optional<std::string> try_to_go_on(const Attempt& attempt) {
  try {
    DeltaRun run(attempt);
    if (auto reason = run.resume()) return reason;
    run.run();
    return std::nullopt;
  } catch (const detect::Discontinuity& error) {
    return error.what();
  } catch (const state::Damaged& error) {
    return error.what();
  }
}

}  // namespace

void refresh_by_delta(const Attempt& attempt) {
  constexpr int kMostScans = 3;
  auto reason = attempt.request.rescan_reason.empty() ? try_to_go_on(attempt) : attempt.request.rescan_reason;
  for (int scans = 1; reason; ++scans) {
    if (!attempt.delivery.is_first()) {
      log::info(fmt::format("{}: rescanning, because {}", attempt.view.name, *reason));
    }
    state::remove_directory(attempt.folder.store_path());
    try {
      DeltaRun run(attempt);
      run.start(*reason);
      return run.run();
    } catch (const detect::Discontinuity& error) {
      if (scans == kMostScans) {
        throw Error(
            fmt::format("gave up after {} scans, because each time {}. The oplog window must be longer than "
                        "the server's snapshot window; enlarge it with replSetResizeOplog",
                        scans, error.what()));
      }
      reason = error.what();
      attempt.point.advance();
    }
  }
}

}  // namespace viewtide::refresh
