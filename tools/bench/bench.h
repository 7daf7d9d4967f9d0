#pragma once

#include <functional>
#include <string>

#include "harness/project.h"
#include "harness/server.h"
#include "harness/shop.h"

// Measures Viewtide beside what it replaces, on one server in one run. docs/performance.md gives the method.
namespace viewtide::harness {

constexpr int kOrders = 1'000'000;
constexpr int kChanges = kOrders / 1000;
constexpr int kRounds = 5;
constexpr int kOuts = 3;
constexpr double kMostMegabytes = 512;

// Matches the paid orders, runs `joins`, and keeps a sum, a count and a maximum for each `key`.
std::string pipeline_by(std::string_view key, std::string_view joins = "");
// The same by the tier of each order's customer, which it looks up.
std::string pipeline_by_tier();
double median(std::vector<double> values);
double seconds_of(const std::function<void()>& work);

// A server with a shop in it.
class Bench {
 public:
  explicit Bench(int orders, Shop::Names names = Shop::Names::none);

  Cluster& cluster() { return cluster_; }
  const Database& database() const { return database_; }
  Shop& shop() { return shop_; }

  // The table of a view over the orders.
  static std::string view_table(const std::string& name, std::string_view pipeline);
  std::string toml(std::string_view tables) const;
  void create_index(const std::string& collection, std::string_view key) const;
  // The best of so many runs.
  double time_out(std::string_view pipeline, int runs, std::string_view options = "{}");
  // Leaves the server with no checkpoint to write during a measurement.
  void settle();

 private:
  Cluster cluster_;
  Database database_;
  Shop shop_;
};

// A view whose refreshes are timed as whole processes. It is built at once, and dropped with this object.
class TimedView {
 public:
  TimedView(const Bench& bench, const std::string& name, std::string_view pipeline,
            std::string_view settings = "", std::optional<Date> now = {});
  ~TimedView();
  TimedView(const TimedView&) = delete;
  TimedView& operator=(const TimedView&) = delete;

  const Project& project() const { return project_; }
  void set_now(Date now) { project_.set_now(now); }
  void add_settings(std::string_view settings) const { project_.configure(toml_ + std::string(settings)); }
  // Throws unless it runs in that mode, if one is given.
  double refresh(std::string_view mode);
  void time_refresh() { times_.push_back(refresh("incremental")); }
  void verify() const { project_.must_run({"verify"}); }

  double build_seconds() const { return build_seconds_; }
  // The median of those that were timed since the last call.
  double take_refresh_seconds();
  const std::string& last_mode() const { return last_mode_; }
  double peak_megabytes() const { return static_cast<double>(peak_bytes_) / 1e6; }

 private:
  Project project_;
  std::string name_;
  std::string toml_;
  double build_seconds_ = 0;
  std::vector<double> times_;
  std::string last_mode_;
  int64_t peak_bytes_ = 0;
};

// Prints figures, and remembers whether each met its goal.
class Report {
 public:
  static void show(std::string_view what, double value);
  void at_least(std::string_view what, double value, double goal) {
    check(what, value, ">=", goal, value >= goal);
  }
  void at_most(std::string_view what, double value, double goal) {
    check(what, value, "<=", goal, value <= goal);
  }
  bool all_met() const { return all_met_; }

 private:
  void check(std::string_view what, double value, std::string_view relation, double goal, bool met);

  bool all_met_ = true;
};

// The parts, one or a few to a file.
void few_groups(Bench& bench, Report& report);
void daily(Bench& bench, Report& report);
void many_groups(Bench& bench, Report& report);
void joined(Bench& bench, Report& report);
void window(Bench& bench, Report& report);
void watermark(Bench& bench, Report& report);
void bucket(Bench& bench, Report& report);
void write_back(Bench& bench, Report& report);
void sliding(Bench& bench, Report& report);
void facets(Bench& bench, Report& report);
void collated(Bench& bench, Report& report);
void feed(Bench& bench, Report& report);
void tpch(Bench& bench, Report& report);
void continuous(Bench& bench, Report& report);
void fleet(Bench& bench, Report& report);
void router(Bench& bench, Report& report);
void churn(Bench& bench, Report& report);
void memory(Bench& bench, Report& report);
void scale(Bench& bench, Report& report);
void stages(Bench& bench, Report& report);

}  // namespace viewtide::harness
