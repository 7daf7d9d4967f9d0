#include "service/http/page.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "service/http/graph.h"

namespace viewtide::service {
namespace {

std::string or_dash(std::optional<Duration> duration) {
  return duration ? format_duration(std::max(*duration, Duration::zero())) : "–";
}

Html badge(const std::string& state) { return Html::of(R"(<span class="badge {0}">{0}</span>)", state); }

Html summary_row(const ViewStatus& card, int64_t number) {
  const admin::Status& status = card.status;
  return Html::of(
      R"(<tr><td><a href="#view{}">{}</a></td><td>{}</td><td>{}</td><td class="number">{}</td><td class="number">{}</td><td class="number">{}</td><td class="number">{}</td><td>{}</td></tr>)",
      number, card.view, badge(status.state), status.strategy, or_dash(status.lag), or_dash(status.max_lag),
      or_dash(status.oplog_headroom), std::ssize(status.quarantine),
      card.held ? "this worker" : status.holder.value_or("–"));
}

// [time, lag, changes, rows] for each sample.
std::string samples_of(const ViewStatus& card) {
  std::vector<std::string> samples;
  samples.reserve(card.samples.size());
  for (const ViewStatus::Sample& sample : card.samples) {
    samples.push_back(fmt::format("[{},{},{:.1f},{:.1f}]", sample.at.time_since_epoch().count(),
                                  sample.lag ? std::to_string(sample.lag->count()) : "null",
                                  sample.changes_per_second, sample.rows_per_second));
  }
  return "[" + join(samples, ",") + "]";
}

Html recent_refreshes(const ViewStatus& card) {
  Html rows;
  for (const bson::Owned& entry : card.history) {
    const control::Outcome outcome = control::Outcome::from_bson(entry);
    const std::string_view error = entry["error"].as_string();
    rows += Html::of(
        R"(<tr><td>{}</td><td>{}</td><td class="number">{}</td><td class="number">{}</td><td class="number">{}</td><td class="number">{}</td><td class="note">{}</td></tr>)",
        entry["as_of"].as_string(), error.empty() ? name_of(outcome.mode) : "failed", outcome.changes,
        outcome.rows.written, outcome.rows.deleted, fmt::format("{:.2f}", outcome.seconds),
        error.empty() ? outcome.note() : shortened(error, 200));
  }
  if (rows.empty()) return rows;
  return Html::of(
      R"(<h3>Recent refreshes</h3><table><tr><th>As of</th><th>Mode</th><th class="number">Changes</th><th class="number">Written</th><th class="number">Deleted</th><th class="number">Seconds</th><th>Note</th></tr>{}</table>)",
      rows);
}

Html quarantine(const ViewStatus& card) {
  constexpr size_t kMostShown = 20;
  const std::span<const control::Rejection> all = card.status.quarantine;
  if (all.empty()) return {};
  Html items;
  for (const control::Rejection& rejection : all.first(std::min(all.size(), kMostShown))) {
    items += Html::of("<li>{}</li>", rejection.describe());
  }
  if (all.size() > kMostShown) {
    items += Html::of("<li>and {} more; <code>viewtide status</code> lists them all</li>",
                      static_cast<int64_t>(all.size() - kMostShown));
  }
  return Html::of(R"(<h3>In quarantine</h3><ul class="note">{}</ul>)", items);
}

Html details(const ViewStatus& card, int64_t number) {
  const std::string& error = card.status.error;
  return Html::of(R"(<section id="view{}"><h2>{} {}</h2>{}<div class="charts" data-samples="{}">
<figure><figcaption>Lag, in seconds</figcaption><div><canvas></canvas></div></figure>
<figure><figcaption>Per second, in this worker</figcaption><div><canvas></canvas></div></figure></div>{}{}</section>)",
                  number, card.view, badge(card.status.state),
                  error.empty() ? Html() : Html::of(R"(<p class="error">{}</p>)", error), samples_of(card),
                  quarantine(card), recent_refreshes(card));
}

}  // namespace

std::string render_page(const config::Config& config, const std::vector<ViewStatus>& cards) {
  Html rows;
  Html sections;
  int64_t number = 0;
  for (const ViewStatus& card : cards) {
    rows += summary_row(card, ++number);
    sections += details(card, number);
  }
  const int64_t fresh =
      std::ranges::count_if(cards, [](const ViewStatus& card) { return card.status.state == "fresh"; });
  return Html::of(R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Viewtide</title><link rel="icon" href="data:,"><link rel="stylesheet" href="page.css"><script defer src="page.js"></script>
<p id="offline" class="error" hidden>The service does not answer. This is what it last showed.</p>
<main><header><h1>Viewtide</h1><p>{} of {} fresh</p></header>
<section><table><tr><th>View</th><th>State</th><th>Strategy</th><th class="number">Lag</th><th class="number">Max lag</th>
<th class="number">Oplog headroom</th><th class="number">Quarantined</th><th>Holder</th></tr>{}</table></section>
<section>{}</section>{}</main></html>
)",
                  fresh, counted(std::ssize(cards), "view"), rows, draw_graph(config, cards), sections)
      .markup();
}

}  // namespace viewtide::service
