#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "bench/bench.h"

namespace viewtide::harness {
namespace {

struct Part {
  std::string_view name;
  void (*run)(Bench&, Report&);
  bool usual = true;  // it runs when no part is named
};

constexpr auto kParts = std::to_array<Part>({{"few_groups", few_groups},
                                             {"daily", daily},
                                             {"many_groups", many_groups},
                                             {"join", joined},
                                             {"window", window},
                                             {"continuous", continuous},
                                             {"watermark", watermark},
                                             {"bucket", bucket},
                                             {"write_back", write_back},
                                             {"sliding", sliding},
                                             {"facets", facets},
                                             {"collated", collated},
                                             {"feed", feed},
                                             {"tpch", tpch},
                                             {"fleet", fleet},
                                             {"router", router},
                                             {"churn", churn, false},
                                             {"memory", memory, false},
                                             {"stages", stages, false},
                                             {"scale", scale, false}});

bool run_bench(const Words& chosen) {
  for (const std::string& name : chosen) {
    if (std::ranges::count(kParts, name, &Part::name) == 0) {
      throw Error("there is no part called " + name + "; docs/performance.md lists them");
    }
  }
  Bench bench(kOrders);
  Report report;
  for (const Part& part : kParts) {
    if (chosen.empty() ? part.usual : one_of(part.name, chosen)) part.run(bench, report);
  }
  return report.all_met();
}

}  // namespace

}  // namespace viewtide::harness

int main(int count, char** words) try {
  return viewtide::harness::run_bench({words + 1, words + count}) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench: %s\n", error.what());
  return 1;
}
