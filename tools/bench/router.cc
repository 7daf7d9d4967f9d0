// A refresh through a router, with the server's default settings.

#include <fmt/core.h>

#include "bench/bench.h"

namespace viewtide::harness {

// The second shard holds none of the source, and writes to its oplog only every ten seconds.
void router(Bench& /*bench*/, Report& report) {
  Cluster cluster({.shards = 2});
  const Database database(cluster.client(), "shop");
  Shop shop(database, kOrders / 100, 1);
  const Project project;
  project.configure(fmt::format("uri = '{}'\ndatabase = 'shop'\n{}", cluster.uri(),
                                Bench::view_table("by_region", pipeline_by("'$region'"))));
  project.must_run({"refresh"});

  double slowest = 0;
  for (int i = 0; i < 2 * kRounds; ++i) {
    shop.churn(10);
    slowest = std::max(slowest, project.must_run({"refresh"}).seconds);
  }
  project.must_run({"verify"});
  fmt::print("\nrouter: two shards, of which one is idle\n");
  report.at_most("the slowest of ten refreshes, s", slowest, 1.5);
}

}  // namespace viewtide::harness
