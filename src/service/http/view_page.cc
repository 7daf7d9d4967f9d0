// All that is known of one view.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "bson/print.h"
#include "service/http/page.h"
#include "service/http/page_parts.h"

namespace viewtide::service {
namespace {

Html section(std::string_view id, std::string_view heading, const Html& body) {
  return Html::of(R"(<section id="{}"><h2>{}</h2>{}</section>)", id, heading, body);
}

Html remark(std::string_view text) { return Html::of(R"(<p class="faint">{}</p>)", text); }

Html advice_on(const ViewStatus& card) {
  const std::string_view state = state_of(card);
  if (state == "failed") {
    return Html::of("It is tried again by itself. If the cause does not pass, mend what the error names.");
  }
  if (state == "blocked") {
    return Html::of(
        "A guard has stopped it before any write. See what would change with <code>viewtide verify</code>.");
  }
  if (state == "stale") {
    return card.status.holder
               ? Html::of("It is behind. Look for slow refreshes below, and at the views that it reads.")
               : Html::of("It is behind, and no worker holds it.");
  }
  if (state == "incomplete") {
    return Html::of("It is up to date but for its quarantine. Mend or delete what that lists.");
  }
  return state == "paused" ? Html::of("It waits for <code>viewtide resume</code>.") : Html();
}

Html summary_of(const ViewStatus& card) {
  const admin::Status& status = card.status;
  Html body;
  if (!status.error.empty()) body += Html::of(R"(<p id="error" class="error">{}</p>)", status.error);
  if (const Html advice = advice_on(card); !advice.empty()) {
    body += Html::of(R"(<p id="advice">{}</p>)", advice);
  }

  Html facts;
  const auto fact = [&](std::string_view name, const std::string& value) {
    facts += Html::of("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
  };
  const auto date_or_dash = [](std::optional<Date> date) { return date ? format_time(*date) : "–"; };
  fact("Lag", duration_or_dash(status.lag));
  fact("Stale after", duration_or_dash(status.max_lag));
  fact("Oplog headroom", duration_or_dash(status.oplog_headroom));
  fact("Holder", card.held ? "this worker" : status.holder.value_or("–"));
  fact("As of", date_or_dash(status.as_of));
  fact("Reconciled", date_or_dash(status.reconciled_at));
  if (status.swept_at) fact("Swept", date_or_dash(status.swept_at));
  if (status.last_feed_id) fact("Last feed id", std::to_string(*status.last_feed_id));
  return section("summary", "Now", body += Html::of(R"(<dl class="figures">{}</dl>)", facts));
}

Html quarantine_of(const ViewStatus& card) {
  constexpr size_t kMostShown = 50;
  const std::span<const control::Rejection> all = card.status.quarantine;
  if (all.empty()) return {};
  Html items;
  for (const control::Rejection& rejection : all.first(std::min(all.size(), kMostShown))) {
    const std::string text = rejection.describe();
    items += Html::of(R"(<li id="{}">{}</li>)", element_id("rejection", text), text);
  }
  if (all.size() > kMostShown) {
    items += Html::of("<li>and {} more; <code>viewtide status</code> lists them all</li>",
                      static_cast<int64_t>(all.size() - kMostShown));
  }
  return section("quarantine", "In quarantine", Html::of(R"(<ul class="items">{}</ul>)", items));
}

Html charts_of(const ViewDetails& details) {
  std::vector<std::string> samples;
  samples.reserve(details.samples.size());
  for (const ViewDetails::Sample& sample : details.samples) {
    samples.push_back(fmt::format("[{},{},{:.1f},{:.1f}]", sample.at.time_since_epoch().count(),
                                  sample.lag ? std::to_string(sample.lag->count()) : "null",
                                  sample.changes_per_second, sample.rows_per_second));
  }
  return Html::of(R"(<section id="charts" data-samples="[{}]">
<figure><figcaption>Lag, in seconds</figcaption><div><canvas role="img" aria-label="Lag over time"></canvas></div></figure>
<figure><figcaption>Per second, in this worker</figcaption><div><canvas role="img" aria-label="Changes and rows over time"></canvas></div></figure></section>)",
                  join(samples, ","));
}

Html strategy_of(const ViewStatus& card) {
  const admin::Status& status = card.status;
  if (status.strategy.empty()) {
    return section("strategy", "Strategy", remark("It is chosen at the first refresh."));
  }
  const Html rescan = status.last_rescan
                          ? Html::of("<p>It last rescanned at {}, because {}.</p>",
                                     format_time(status.last_rescan->at), status.last_rescan->reason)
                          : remark("No rescan is on record.");
  return section(
      "strategy", "Strategy",
      Html::of("<p><code>{}</code>{}</p>{}", status.strategy,
               status.strategy_reason.empty() ? "" : ", because " + status.strategy_reason + ".", rescan));
}

Html pipeline_of(const config::View& view) {
  std::string stages;
  for (const bson::Field& stage : view.pipeline) stages += "  " + bson::to_text(stage.value) + ",\n";
  if (view.closing.present()) stages += "  " + bson::to_text(view.closing) + ",\n";
  return section(
      "pipeline", "Pipeline",
      Html::of(R"(<pre>[{}]{}</pre><p class="faint">Defined at {}</p>)", stages.empty() ? "" : "\n" + stages,
               view.options.empty() ? "" : ",\n" + bson::to_text(view.options), view.defined_at));
}

// The views on one side of a view, as nested lists. Each is shown once.
class Neighbours {
 public:
  explicit Neighbours(const FleetStatus& fleet) : fleet_(fleet) {}

  Html upstream_of(const config::View& view) {
    Html items;
    std::vector<mongo::Namespace> collections = view.reads;
    for (const std::string& name : view.upstream_views) {
      const ViewStatus* card = fleet_.find(name);
      if (card == nullptr) continue;
      // A collection that a view only writes back into is still the application's.
      if (view.source_view == name || !card->view->closing.present()) {
        std::erase(collections, card->view->target);
      }
      items += item(*card, &Neighbours::upstream_of);
    }
    for (const mongo::Namespace& name : collections) {
      items += Html::of("<li><code>{}</code></li>", name.full_name());
    }
    return items;
  }

  Html downstream_of(const config::View& view) {
    Html items;
    for (const ViewStatus& card : fleet_.cards) {
      if (one_of(view.name, card.view->upstream_views)) items += item(card, &Neighbours::downstream_of);
    }
    return items;
  }

 private:
  Html item(const ViewStatus& card, Html (Neighbours::*beyond)(const config::View&)) {
    const Html more = shown_.insert(card.view).second ? (this->*beyond)(*card.view) : Html();
    return Html::of("<li>{} {}{}</li>", link_to(*card.view), badge(card),
                    more.empty() ? more : Html::of("<ul>{}</ul>", more));
  }

  const FleetStatus& fleet_;
  std::set<const config::View*> shown_;
};

Html neighbours_of(const FleetStatus& fleet, const config::View& view) {
  const auto tree = [](const Html& items) { return Html::of(R"(<ul class="tree">{}</ul>)", items); };
  Neighbours neighbours(fleet);
  const Html target = Html::of("<li><code>{}</code></li>", view.target.full_name());
  return Html::of(R"(<div id="neighbours">{}{}</div>)",
                  section("reads", "Reads", tree(neighbours.upstream_of(view))),
                  section("feeds", "Feeds", tree(Html(target) += neighbours.downstream_of(view))));
}

Html history_of(const ViewDetails& details) {
  if (!details.history) return section("history", "Recent refreshes", remark("They are being read."));
  Html rows;
  for (const bson::Owned& entry : *details.history) {
    const control::Outcome outcome = control::Outcome::from_bson(entry);
    const std::string_view error = entry["error"].as_string();
    const std::string note = error.empty() ? outcome.note() : shortened(error, 400);
    rows +=
        Html::of(R"(<li id="{}"><time>{}</time><span>{}</span>{}</li>)", element_id("refresh", entry.bytes()),
                 format_time(outcome.as_of), error.empty() ? outcome.describe() : "failed",
                 note.empty() ? Html() : Html::of(R"(<span class="note">{}</span>)", note));
  }
  return section("history", "Recent refreshes",
                 rows.empty() ? remark("None yet.") : Html::of("<ul>{}</ul>", rows));
}

Html header_of(const Html& heading) {
  return Html::of(R"(<nav><a href=".">← All views</a></nav><header>{}</header>)", heading);
}

}  // namespace

std::string render_view(const FleetStatus& fleet, const ViewStatus& card, const ViewDetails& details) {
  const config::View& view = *card.view;
  Html body = header_of(Html::of("<h1>{}</h1>{}", view.name, badge(card)));
  if (card.age && !card.is_current && !fleet.contact.is_lost()) {
    body += Html::of(R"(<p id="overdue" class="error">This view's record could last be read {} ago.</p>)",
                     format_duration(*card.age));
  }
  for (const Html& part : {summary_of(card), quarantine_of(card), charts_of(details), strategy_of(card),
                           neighbours_of(fleet, view), pipeline_of(view), history_of(details)}) {
    body += part;
  }
  return render({.title = view.name + " · Viewtide", .body = body, .age = card.age, .has_charts = true},
                fleet.contact);
}

std::string render_missing_view(const FleetStatus& fleet, const std::string& name) {
  return render(
      {.title = "Viewtide",
       .body = header_of(Html::of("<h1>{}</h1>", name)) += remark("This worker has no view of that name."),
       .has_charts = true},
      fleet.contact);
}

}  // namespace viewtide::service
