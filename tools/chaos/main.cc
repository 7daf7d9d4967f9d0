#include <fmt/core.h>

#include "base/error.h"
#include "chaos/bank.h"
#include "chaos/saboteur.h"

// A seeded campaign of faults against two workers on a replica set of three. The seed picks the faults and
// the writes, but not how they interleave.
namespace viewtide::harness {
namespace {

constexpr int kFaultsPerRound = 10;

void check_tenants(const Tenants& tenants) {
  for (int tenant = 0; tenant < kTenants; ++tenant) {
    if (!tenants.is_exact(tenant)) throw Error("a view in " + tenants[tenant].name() + " is wrong");
  }
}

// Each round piles up faults under live writes, heals them, and must end with every view exact.
void run_campaign(int faults, uint64_t seed) {
  fmt::print("{} faults from seed {}\n", faults, seed);
  Cluster cluster({.members = 3,
                   .flags = {"--setParameter", "enableTestCommands=1", "--setParameter",
                             "transactionLifetimeLimitSeconds=5", "--wiredTigerCacheSizeGB", "0.5",
                             "--oplogSize", "3", "--syncdelay", "2"},
                   .all_electable = true});
  Bank bank(cluster, seed);
  const Tenants tenants(cluster.client(), "tenant_", 3);
  for (int tenant = 0; tenant < kTenants; ++tenant) tenants.change(tenant);
  Saboteur saboteur(cluster, bank, tenants,
                    fmt::format("uri = '{}'\ndatabase = 'bank'\nlease = '1s'\n{}{}", cluster.uri(),
                                tenants.tables("reconcile = 'never'"), Bank::views()),
                    seed);
  try {
    const Database database(cluster.client(), "bank");
    bank.hold_writes();
    saboteur.project().must_run({"wait"});
    bank.copy_views(database);
    bank.release_writes();
    for (int done = 0; done < faults;) {
      const int restores = saboteur.restores();
      for (const int end = std::min(faults, done + kFaultsPerRound); done < end; ++done) saboteur.strike();
      saboteur.heal();
      poll_until("the bank's writes go through again",
                 [&, before = bank.transactions()] { return bank.transactions() > before; });
      bank.hold_writes();
      saboteur.project().must_run({"wait", "--timeout", "2m"});
      eventually([&] { bank.check_rows(database); });
      // Servers that are put back take their feeds back with them.
      eventually([&] { saboteur.restores() == restores ? bank.replay_feeds() : bank.copy_views(database); });
      eventually([&] { check_tenants(tenants); });
      bank.release_writes();
      fmt::print("exact after {} faults, {} transactions, {} reads and {} feed entries\n", done,
                 bank.transactions(), bank.reads(), bank.entries());
      std::fflush(stdout);
    }
  } catch (const Error& error) {
    throw Error(error.what() + saboteur.logs());
  }
  if (bank.transactions() == 0 || bank.reads() == 0) throw Error("nothing was written, or nothing read");
  for (const auto& [fault, count] : saboteur.tally()) fmt::print("{:6} {}\n", count, fault);
  fmt::print("and {} warm takeovers\n", saboteur.warm_takeovers());
}

}  // namespace

}  // namespace viewtide::harness

int main(int count, char** words) try {
  viewtide::harness::run_campaign(count > 1 ? std::stoi(words[1]) : 100,
                                  count > 2 ? std::stoull(words[2]) : 1);
} catch (const std::invalid_argument&) {
  std::fputs("Usage: chaos [FAULTS [SEED]]\n", stderr);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "chaos: %s\n", error.what());
  return 1;
}
