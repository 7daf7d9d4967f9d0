#pragma once

#include "support/generator.h"
#include "support/scenario.h"

namespace viewtide::test {

enum class Follow { stream, watermark };

// The first so many, or those of VIEWTIDE_SEEDS=FROM-TO. A seed that finds a fault becomes a case in cases/.
std::vector<int> seeds(int usual);

// Keeps a generated pipeline over untidy data, with kills at random, and compares it with the server's own
// result after every few writes. Under a watermark, half the seeds take a standalone server instead of
// `cluster`.
void run_at_random(int seed, const std::string& strategy, Follow follow, Cluster& cluster,
                   Generator::Themes themes = {});

}  // namespace viewtide::test
