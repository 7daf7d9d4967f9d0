#include "service/http/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <set>

namespace viewtide::service {
namespace {

using Counters = prometheus::Family<prometheus::Counter>;

double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

void add(Counters& family, const prometheus::Labels& labels, int64_t count) {
  family.Add(labels).Increment(static_cast<double>(count));
}

// Made anew for each scrape, so that a value that is not known, or a view that is gone, has no series.
std::vector<prometheus::MetricFamily> gauges_of(const std::vector<ViewStatus>& cards) {
  prometheus::Registry registry;
  const auto family = [&](const std::string& name, const std::string& help) -> auto& {
    return prometheus::BuildGauge().Name("viewtide_" + name).Help(help).Register(registry);
  };
  auto& state = family("state", "1 for the state that the view is in, and 0 for the others.");
  auto& lag = family("lag_seconds", "The age of the view's as_of.");
  auto& max_lag = family("max_lag_seconds", "The lag past which the view is stale.");
  auto& headroom =
      family("oplog_headroom_seconds", "How far the view's checkpoint is ahead of the start of the oplog.");
  auto& quarantined = family("quarantined", "Documents, groups and rows that are left out of the view.");
  auto& held = family("lease_held", "1 if this process holds the view.");
  for (const ViewStatus& card : cards) {
    const prometheus::Labels view{{"view", card.view->name}};
    const admin::Status& status = card.status;
    for (const char* name : admin::kStates) {
      state.Add({{"view", card.view->name}, {"state", name}}).Set(status.state == name ? 1 : 0);
    }
    if (status.lag) lag.Add(view).Set(seconds(*status.lag));
    if (status.max_lag) max_lag.Add(view).Set(seconds(*status.max_lag));
    if (status.oplog_headroom) headroom.Add(view).Set(seconds(*status.oplog_headroom));
    quarantined.Add(view).Set(static_cast<double>(status.quarantine.size()));
    held.Add(view).Set(card.held ? 1 : 0);
  }
  return registry.Collect();
}

}  // namespace

const prometheus::Histogram::BucketBoundaries kDurationBounds{0.01, 0.025, 0.05, 0.1, 0.25, 1,
                                                              5,    30,    120,  600, 3600};

struct Metrics::Families {
  Counters& counters(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name("viewtide_" + name + "_total").Help(help).Register(registry);
  }

  prometheus::Registry registry;
  prometheus::Family<prometheus::Histogram>& durations =
      prometheus::BuildHistogram()
          .Name("viewtide_refresh_duration_seconds")
          .Help("How long successful refreshes took, by mode.")
          .Register(registry);
  Counters& changes = counters("changes", "Changes that were detected.");
  Counters& documents = counters("documents_read", "Documents that were evaluated.");
  Counters& written = counters("rows_written", "Rows that were inserted or replaced in the target.");
  Counters& deleted = counters("rows_deleted", "Rows that were deleted from the target.");
  Counters& failures = counters("failures", "Refreshes and reconciliations that failed.");
  Counters& rescans = counters("rescans", "Rescans, by cause.");
  Counters& reconciliations = counters("reconciliations", "Reconciliations that were completed.");
  Counters& drift = counters("drift_rows", "Rows that a reconciliation found missing, extra or different.");

  // Removing a series frees it, which must not happen while it is being counted.
  std::mutex mutex;
  std::set<std::string> views;

  void for_each_counter(const std::string& view,
                        const std::function<void(Counters&, const prometheus::Labels&)>& visit) {
    for (Counters* family : {&changes, &documents, &written, &deleted, &failures, &reconciliations, &drift}) {
      visit(*family, {{"view", view}});
    }
    for (const std::string_view cause : control::kRescanCauseNames) {
      visit(rescans, {{"view", view}, {"cause", std::string(cause)}});
    }
  }

  void remove(const std::string& view) {
    using control::Mode;
    for_each_counter(
        view, [](Counters& family, const prometheus::Labels& labels) { family.Remove(&family.Add(labels)); });
    for (const Mode mode : {Mode::idle, Mode::incremental, Mode::build, Mode::rescan, Mode::full}) {
      durations.Remove(
          &durations.Add({{"view", view}, {"mode", std::string(name_of(mode))}}, kDurationBounds));
    }
  }
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}

Metrics::~Metrics() = default;

void Metrics::keep_views(const std::vector<config::View>& views) {
  Families& all = *families_;
  const std::lock_guard lock(all.mutex);
  std::set<std::string> gone = std::exchange(all.views, {});
  for (const config::View& view : views) {
    all.views.insert(view.name);
    if (gone.erase(view.name) > 0) continue;
    all.for_each_counter(view.name,
                         [](Counters& family, const prometheus::Labels& labels) { add(family, labels, 0); });
  }
  for (const std::string& view : gone) all.remove(view);
}

void Metrics::note_work(const std::string& view, const control::Outcome& outcome) {
  Families& all = *families_;
  const std::lock_guard lock(all.mutex);
  if (!all.views.contains(view)) return;
  const prometheus::Labels labels{{"view", view}};
  all.durations.Add({{"view", view}, {"mode", std::string(name_of(outcome.mode))}}, kDurationBounds)
      .Observe(outcome.seconds);
  add(all.changes, labels, outcome.changes);
  add(all.documents, labels, outcome.documents_read);
  add(all.written, labels, outcome.rows.written);
  add(all.deleted, labels, outcome.rows.deleted);
  if (outcome.mode == control::Mode::rescan) {
    add(all.rescans, {{"view", view}, {"cause", std::string(name_of(outcome.cause))}}, 1);
  }
  if (outcome.drift) {
    add(all.reconciliations, labels, 1);
    add(all.drift, labels, outcome.drift->total());
  }
}

void Metrics::note_failure(const std::string& view) {
  const std::lock_guard lock(families_->mutex);
  if (families_->views.contains(view)) add(families_->failures, {{"view", view}}, 1);
}

std::string Metrics::render(const std::vector<ViewStatus>& cards) const {
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(gauges_of(cards)) + serializer.Serialize(families_->registry.Collect());
}

}  // namespace viewtide::service
