#include "service/http/page_parts.h"

#include <absl/time/time.h>
#include <httplib.h>

#include "base/hash.h"
#include "base/text.h"

namespace viewtide::service {
namespace {

Html warning_about(const Contact& contact, std::optional<Duration> age) {
  if (!contact.is_lost()) return {};
  if (!contact.has_answered && contact.silence < Contact::kLongestSilence && contact.error.empty()) {
    return Html::of(R"(<p id="starting" class="faint">Waiting for MongoDB's first answer.</p>)");
  }
  return Html::of(
      R"(<div id="mongodb" class="banner"><strong role="alert">MongoDB does not answer this worker.</strong> <span>{}</span> <span class="cause">{}</span></div>)",
      age ? fmt::format("These figures are {} old.", format_duration(*age)) : "There are no figures yet.",
      contact.error.empty() ? "A request is still waiting, so MongoDB may be hung or cut off."
                            : "The last request failed: " + contact.error);
}

}  // namespace

std::string render(const Page& page, const Contact& contact) {
  return Html::of(
             R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title><link rel="icon" href="data:,"><link rel="stylesheet" href="page.css">{}<script defer src="page.js"></script>
<div id="offline" class="banner" hidden><strong role="alert"></strong> <span></span></div>
<main data-age="{}">{}<div id="content">{}</div><footer id="age">{}</footer></main></html>
)",
             page.title, page.has_charts ? Html::of(R"(<script defer src="chart.js"></script>)") : Html(),
             page.age.value_or(Duration::zero()).count(), warning_about(contact, page.age), page.body,
             page.age
                 ? fmt::format("As read from MongoDB at {} or later.",
                               format_time(std::chrono::floor<Duration>(std::chrono::system_clock::now()) -
                                           *page.age))
                 : "")
      .markup();
}

std::string_view state_of(const ViewStatus& card) {
  return card.age || !card.status.error.empty() ? std::string_view(card.status.state) : "unknown";
}

bool needs_attention(const ViewStatus& card) {
  return one_of(state_of(card), {"failed", "blocked", "stale", "incomplete", "paused"});
}

std::string element_id(std::string_view kind, std::string_view name) {
  return fmt::format("{}-{}", kind, to_hex(digest(name).substr(0, 8)));
}

Html badge(std::string_view state, bool is_current) {
  return Html::of(R"(<span class="badge {0}{1}">{0}</span>)", state,
                  is_current || state == "unknown" ? "" : " old");
}

Html badge(const ViewStatus& card) { return badge(state_of(card), card.is_current); }

Html link_to(const config::View& view) {
  return Html::of(R"(<a href="view?name={}">{}</a>)", httplib::detail::encode_query_param(view.name),
                  view.name);
}

std::string format_time(Date date) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", absl::FromUnixMillis(date.time_since_epoch().count()),
                          absl::UTCTimeZone());
}

std::string duration_or_dash(std::optional<Duration> duration) {
  return duration ? format_duration(std::max(*duration, Duration::zero())) : "–";
}

}  // namespace viewtide::service
