#include <fmt/core.h>

#include "bench/bench.h"
#include "bson/builder.h"
#include "bson/shell_parser.h"
#include "mongo/cursor.h"

namespace viewtide::harness {
namespace {

// Stamps are a second apart, so any lookback would add orders to the changes that the stream is given.
constexpr std::string_view kByWatermark =
    "[sources.orders]\nwatermark = 'updated_at'\nlookback = '0s'\n"
    "tombstones = { collection = 'gone', id = 'order', watermark = 'at' }\n";

void sweep_against_scan(Bench& bench, Report& report, TimedView& view) {
  view.add_settings("sweep = 'always'");
  const bson::Owned scan = bson::parse_value("{ find: 'orders', projection: { _id: 1 }, hint: { _id: 1 } }");
  std::vector<double> scans;
  for (int i = 0; i < kRounds; ++i) {
    scans.push_back(seconds_of(
        [&] { mongo::Cursor(bench.cluster().client(), "shop", scan).for_each([](bson::Value /*id*/) {}); }));
    bench.database().remove("orders", bson::doc("_id", bench.shop().take_one()));
    view.time_refresh();
  }
  view.verify();
  const double sweep = view.take_refresh_seconds();
  fmt::print("\nsweep: covered scan {:.3f} s, refresh with a sweep {:.3f} s\n", median(scans), sweep);
  report.at_most("sweep, times the covered scan", sweep / median(scans), 2);
}

}  // namespace

// Each round's changes are the same for both views. The watermark gets the deletes by tombstone.
void watermark(Bench& bench, Report& report) {
  bench.create_index("orders", "{ updated_at: 1 }");
  bench.create_index("gone", "{ at: 1 }");
  TimedView streamed(bench, "by_stream", pipeline_by("'$customer'"));
  TimedView stamped(bench, "by_watermark", pipeline_by("'$customer'"), kByWatermark);
  streamed.refresh("");
  bench.settle();
  for (int i = 0; i < kRounds; ++i) {
    bench.shop().churn(kChanges);
    (i % 2 == 0 ? streamed : stamped).time_refresh();
    (i % 2 == 0 ? stamped : streamed).time_refresh();
  }
  stamped.verify();
  const double by_stream = streamed.take_refresh_seconds();
  const double by_watermark = stamped.take_refresh_seconds();
  fmt::print("\nwatermark: by stream {:.3f} s, by watermark {:.3f} s\n", by_stream, by_watermark);
  report.at_most("by watermark, times by stream", by_watermark / by_stream, 1);
  sweep_against_scan(bench, report, stamped);
}

}  // namespace viewtide::harness
