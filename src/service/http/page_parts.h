#pragma once

#include "service/http/html.h"
#include "service/status_cache.h"

// What the overview and a view's page have in common.
namespace viewtide::service {

struct Page {
  std::string title;
  Html body;
  std::optional<Duration> age;  // of its figures
  bool has_charts = false;
};

// With a warning on top if MongoDB does not answer.
std::string render(const Page& page, const Contact& contact);

// One of admin::kStates, or "unknown" until its record has been read.
std::string_view state_of(const ViewStatus& card);
bool needs_attention(const ViewStatus& card);

// The script tells elements apart by their ids as it updates a page.
std::string element_id(std::string_view kind, std::string_view name);

Html badge(std::string_view state, bool is_current);
Html badge(const ViewStatus& card);
Html link_to(const config::View& view);
std::string format_time(Date date);
std::string duration_or_dash(std::optional<Duration> duration);

}  // namespace viewtide::service
