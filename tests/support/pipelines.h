#pragma once

#include <string>
#include <vector>

#include "support/generator.h"

namespace viewtide::test {

struct Generated {
  std::string pipeline;
  std::string oracle;    // the same, with each order that it leaves open spelled out by _id
  std::string settings;  // TOML lines that the view needs
};

// Any pipeline that `delta` keeps, over `src`, `other`, `third`, and the MongoDB views that `define_views`
// makes.
Generated generate_pipeline(Generator& generator);
// `create` commands.
std::vector<std::string> define_views();

}  // namespace viewtide::test
