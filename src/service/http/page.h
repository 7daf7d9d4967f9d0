#pragma once

#include "service/status_cache.h"

// The status pages. All that they say is rendered here; their script only keeps them current, and draws the
// charts.
namespace viewtide::service {

// Either may be empty.
struct ViewFilter {
  std::string text;
  std::string state;
};

std::string render_overview(const FleetStatus& fleet, const ViewFilter& filter);
std::string render_view(const FleetStatus& fleet, const ViewStatus& card, const ViewDetails& details);
std::string render_missing_view(const FleetStatus& fleet, const std::string& name);

}  // namespace viewtide::service
