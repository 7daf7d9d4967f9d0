#pragma once

#include <string>
#include <vector>

#include "plan/catalog.h"
#include "plan/delta/steps.h"

namespace viewtide::plan {

// What one changed document costs in one stage under `delta`.
struct Cost {
  std::string stage;  // "$group (stage 2)"
  std::string text;
  bool is_cliff = false;  // it can grow with the collections, however few rows change

  bool operator==(const Cost&) const = default;
};

// In the order in which a change passes the stages.
std::vector<Cost> costs_of(const Steps& steps, const Catalog& catalog);

}  // namespace viewtide::plan
