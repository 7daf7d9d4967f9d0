#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/catalog.h"

namespace viewtide::plan {

// Fields that the server looks joined documents up by, and so wants an index on.
struct Lookup {
  size_t input = 0;
  std::vector<std::string> fields;
};

// Of the joins in simplified stages, at any depth.
std::vector<Lookup> find_lookups(std::span<const Stage> stages, const Catalog& catalog);

}  // namespace viewtide::plan
