// Every view, with those in trouble first.
#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/text.h"
#include "service/http/page.h"
#include "service/http/page_parts.h"

namespace viewtide::service {
namespace {

using Cards = std::vector<const ViewStatus*>;

ptrdiff_t rank_of(const ViewStatus* card) {
  return std::ranges::find(admin::kStates, state_of(*card)) - admin::kStates.begin();
}

bool has_text(const ViewStatus& card, const std::string& lowercase) {
  const config::View& view = *card.view;
  return std::ranges::any_of(std::array{view.name, view.source.full_name(), view.target.full_name(),
                                        card.status.error, card.status.holder.value_or("")},
                             [&](const std::string& text) {
                               return absl::AsciiStrToLower(text).find(lowercase) != std::string::npos;
                             });
}

int64_t count_in(const Cards& cards, std::string_view state) {
  return std::ranges::count(cards, state, [](const ViewStatus* card) { return state_of(*card); });
}

class Overview {
 public:
  Overview(const FleetStatus& fleet, const ViewFilter& filter) : filter_(filter) {
    const std::string text = absl::AsciiStrToLower(absl::StripAsciiWhitespace(filter.text));
    for (const ViewStatus& card : fleet.cards) {
      if (needs_attention(card)) troubled_.emplace(card.view->name, &card);
      if (text.empty() || has_text(card, text)) found_.push_back(&card);
    }
    std::ranges::sort(found_, {}, [](const ViewStatus* card) {
      return std::pair(rank_of(card), std::string_view(card->view->name));
    });
  }

  Html headline(const FleetStatus& fleet) const {
    const std::string all = counted(std::ssize(fleet.cards), "view");
    if (fleet.contact.is_lost()) return Html::of("{}", all);
    const auto fresh = std::ranges::count_if(
        fleet.cards, [](const ViewStatus& card) { return card.is_current && state_of(card) == "fresh"; });
    if (troubled_.empty()) return Html::of("{} of {} fresh", static_cast<int64_t>(fresh), all);
    return Html::of(R"(<strong class="trouble">{} of {} need{} attention</strong>)", std::ssize(troubled_),
                    all, troubled_.size() == 1 ? "s" : "");
  }

  Html form() const {
    const auto choice = [&](std::string_view state, int64_t count) {
      return Html::of(
          R"(<label id="only-{0}"><input type="radio" name="state" value="{0}"{1}>{2} <b>{3}</b></label>)",
          state, state == filter_.state ? " checked" : "", state.empty() ? "all" : state, count);
    };
    Html choices = choice("", std::ssize(found_));
    for (const char* state : admin::kStates) {
      const int64_t count = count_in(found_, state);
      if (count > 0 || state == filter_.state) choices += choice(state, count);
    }
    return Html::of(
        R"(<form id="filter" role="search"><input type="search" name="q" value="{}" aria-label="Search" aria-keyshortcuts="/" placeholder="Search names, errors and workers" autocomplete="off" autocapitalize="none"><div role="radiogroup" aria-label="State">{}</div></form>)",
        filter_.text, choices);
  }

  Html lists() const {
    Cards troubled;
    Cards others;
    for (const ViewStatus* card : found_) {
      if (!filter_.state.empty() && state_of(*card) != filter_.state) continue;
      (needs_attention(*card) ? troubled : others).push_back(card);
    }
    if (troubled.empty() && others.empty()) {
      return Html::of(R"(<p id="nothing" class="faint">No view matches.</p>)");
    }
    return list("attention", "Need attention", troubled) +=
           list("others", troubled.empty() ? "Views" : "Other views", others);
  }

 private:
  // A view that reads one in trouble is seldom the one to mend.
  Html note_on(const ViewStatus& card) const {
    constexpr size_t kLongestNote = 240;
    const admin::Status& status = card.status;
    if (!status.error.empty()) return Html::of("{}", shortened(status.error, kLongestNote));
    if (!status.quarantine.empty()) {
      return Html::of("{} in quarantine: {}", std::ssize(status.quarantine),
                      shortened(status.quarantine.front().describe(), kLongestNote));
    }
    if (state_of(card) != "stale") return {};
    for (const std::string& name : card.view->upstream_views) {
      const auto found = troubled_.find(name);
      if (found == troubled_.end()) continue;
      return Html::of("It reads {}, which is {}.", link_to(*found->second->view), state_of(*found->second));
    }
    return status.holder ? Html() : Html::of("No worker holds it.");
  }

  Html note_row(const ViewStatus& card) const {
    const Html note = note_on(card);
    return note.empty() ? note : Html::of(R"(<span class="note">{}</span>)", note);
  }

  Html row(const ViewStatus& card) const {
    const admin::Status& status = card.status;
    return Html::of(
        R"(<li id="{}" class="row"><span class="name">{}</span><span class="state">{}</span><span class="facts"><span>lag {}</span><span>{}</span><span>{}</span></span>{}</li>)",
        element_id("view", card.view->name), link_to(*card.view), badge(card), duration_or_dash(status.lag),
        status.strategy, card.held ? "this worker" : status.holder.value_or(""), note_row(card));
  }

  Html group(std::string_view list_id, const Cards& tenants) const {
    Html rows;
    std::optional<Duration> lag;
    for (const ViewStatus* card : tenants) {
      rows += row(*card);
      lag = std::max(lag, card->status.lag);
    }
    std::vector<std::string> counts;
    for (const char* state : admin::kStates) {
      if (const int64_t count = count_in(tenants, state); count > 0) {
        counts.push_back(fmt::format("{} {}", count, state));
      }
    }

    const ViewStatus& worst = *tenants.front();
    const bool is_current = std::ranges::all_of(tenants, &ViewStatus::is_current);
    return Html::of(
        R"(<li id="{}"><details><summary class="row"><span class="name">{} <span class="faint">in {}</span></span><span class="state">{}</span><span class="facts"><span>lag {}</span><span class="counts">{}</span></span>{}</summary><ul>{}</ul></details></li>)",
        element_id(list_id, worst.view->record_name), worst.view->record_name,
        counted(std::ssize(tenants), "tenant"), badge(state_of(worst), is_current), duration_or_dash(lag),
        counts.size() > 1 ? join(counts) : "", note_row(worst), rows);
  }

  // A group stands where its worst member would. A few tenants in trouble, or found by a search, are not
  // hidden in one.
  Html list(std::string_view id, std::string_view heading, const Cards& cards) const {
    if (cards.empty()) return {};
    const size_t most_apart = needs_attention(*cards.front()) || !filter_.text.empty() ? 5 : 1;
    std::map<std::string_view, Cards> tenants;
    for (const ViewStatus* card : cards) {
      if (card->view->is_tenants()) tenants[card->view->record_name].push_back(card);
    }

    Html rows;
    for (const ViewStatus* card : cards) {
      const Cards* fellows = card->view->is_tenants() ? &tenants.at(card->view->record_name) : nullptr;
      if (fellows == nullptr || fellows->size() <= most_apart) {
        rows += row(*card);
      } else if (fellows->front() == card) {
        rows += group(id, *fellows);
      }
    }
    return Html::of(R"(<section id="{}"><h2>{}</h2><ul class="views">{}</ul></section>)", id, heading, rows);
  }

  const ViewFilter& filter_;
  std::map<std::string_view, const ViewStatus*> troubled_;
  Cards found_;  // by the text, in any state
};

}  // namespace

std::string render_overview(const FleetStatus& fleet, const ViewFilter& filter) {
  const Overview overview(fleet, filter);
  return render({.title = "Viewtide",
                 .body = Html::of(R"(<header><h1>Viewtide</h1><p class="headline">{}</p></header>{}{})",
                                  overview.headline(fleet), overview.form(), overview.lists()),
                 .age = fleet.age()},
                fleet.contact);
}

}  // namespace viewtide::service
