#include <fmt/core.h>

#include "bench/bench.h"

// A window on the clock, a $facet and a case-insensitive group, each against $out.
namespace viewtide::harness {
namespace {

// `before_each` is given the number of the round.
void against(double out, double goal, Bench& bench, TimedView& view, Report& report,
             const std::function<void(int)>& before_each = {}) {
  view.refresh("");
  bench.settle();
  for (int round = 1; round <= kRounds; ++round) {
    bench.shop().churn(kChanges);
    if (before_each) before_each(round);
    view.time_refresh();
  }
  const double refresh = view.take_refresh_seconds();
  fmt::print("  $out {:.2f} s, refresh {:.3f} s, build {:.2f} s\n", out, refresh, view.build_seconds());
  report.at_least("refresh, times as fast as $out", out / refresh, goal);
  report.at_most("peak memory, MB", view.peak_megabytes(), kMostMegabytes);
  view.verify();
}

}  // namespace

void sliding(Bench& bench, Report& report) {
  const Date now = Shop::time_of(kOrders);
  const auto window = [&](std::string_view clock) {
    return pipeline_by(
        "'$region'",
        fmt::format("{{ $match: {{ $expr: {{ $gte: ['$at', {{ $subtract: [{}, {}] }}] }} }} }}, ", clock,
                    (now - Shop::time_of(kOrders / 2)).count()));
  };
  fmt::print("\nsliding:\n");
  const double out = bench.time_out(window(fmt::format("ISODate('{}')", format_date(now))), kOuts);
  TimedView view(bench, "sliding", window("'$$NOW'"), "", now);
  against(out, 12, bench, view, report,
          [&](int round) { view.set_now(Shop::time_of(kOrders + round * kChanges)); });
}

void facets(Bench& bench, Report& report) {
  constexpr std::string_view kDashboard =
      "[{ $match: { status: 'paid' } }, { $facet: { "
      "totals: [{ $group: { _id: null, total: { $sum: '$amount' }, orders: { $sum: 1 } } }], "
      "regions: [{ $group: { _id: '$region', total: { $sum: '$amount' } } }, { $sort: { total: -1 } }], "
      "months: [{ $group: { _id: { $dateTrunc: { date: '$at', unit: 'month' } }, total: { $sum: '$amount' } "
      "} }, { $sort: { _id: 1 } }], "
      "largest: [{ $sort: { amount: -1, _id: 1 } }, { $limit: 10 }, { $project: { customer: 1, amount: 1 } "
      "}] } }]";
  fmt::print("\nfacets:\n");
  const double out = bench.time_out(kDashboard, kOuts);
  TimedView view(bench, "facets", kDashboard);
  against(out, 20, bench, view, report);
}

// On a server of its own, since the other parts' orders have no names.
void collated(Bench& /*bench*/, Report& report) {
  constexpr std::string_view kOptions = "{ collation: { locale: 'en', strength: 2 } }";
  fmt::print("\ncollated:\n");
  Bench bench(kOrders, Shop::Names::in_any_case);
  const std::string pipeline = pipeline_by("'$name'");
  const double out = bench.time_out(pipeline, kOuts, kOptions);
  TimedView view(bench, "collated", fmt::format("db.orders.aggregate({}, {})", pipeline, kOptions));
  against(out, 20, bench, view, report);
}

}  // namespace viewtide::harness
