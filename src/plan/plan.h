#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "config/config.h"
#include "plan/analysis/paths_read.h"
#include "plan/bucket/buckets.h"
#include "plan/catalog.h"
#include "plan/delta/steps.h"
#include "plan/target/row_period.h"
#include "plan/target/write_plan.h"

// Every choice about how a view is kept, as plain data. planner.h makes it, and a refresh only follows it.
namespace viewtide::plan {

using config::Strategy;

struct DeltaPlan {
  std::vector<Stage> stages;  // simplified
  Steps dataflow;
  std::optional<Steps> fallback;  // with its stored joins on the server instead, if it has any
  bool reads_clock = false;       // its stages need kInstant
};

struct FullPlan {
  std::optional<std::string> unrepeatable;  // why two runs over the same data can differ, if they can
  bool depends_on_indexes = false;          // as $text does
};

// Computes the view from scratch, for `full` and `verify`. Ties in an order are broken by _id.
struct WholePipeline {
  mongo::Namespace source;
  bson::Owned stages;
  bool wraps_rows = false;  // as { _id: origin, row: ... }, where the origin may be missing
  // The first stages, which a single document can break, with next to no output. For finding that document
  // when the whole pipeline fails; missing if no filter may come before them.
  bson::Owned trial;
};

// How changes to the source are found. Under `full`, a stream only tells whether a refresh can be skipped.
enum class Detection { none, stream, watermark };

struct Plan {
  // In the order of Strategy.
  std::variant<DeltaPlan, BucketPlan, FullPlan> kind = FullPlan{};
  std::string reason;  // for that strategy
  std::vector<std::string> warnings;

  // Changes whenever stored state or rows could mean something else. Spacing and comments do not count.
  std::string definition;
  // What it would be under `full`. A view that a new release can keep better has not been edited.
  std::string definition_in_full;
  // Changes only with the configuration, and not with what the deployment holds.
  std::string as_written;

  Detection detection = Detection::none;
  Watermarks watermarks;
  std::vector<Dependencies> dependencies;  // for each input, if a stream may follow it
  bool reads_snapshots = false;

  WholePipeline whole;
  bson::Owned options;  // for every aggregate
  WritePlan writes;
  bson::Owned target_collation;         // the default of a new target; missing for the simple one
  std::optional<RowPeriod> row_period;  // for a view that freezes

  // How two results of the server's may differ and still be the same.
  std::vector<std::string> set_fields;  // their arrays are sets, in which order means nothing
  bool sums = false;                    // it adds numbers up, and so may lose digits that cancel out
  bool deviates = false;  // it takes a standard deviation, of which the server loses more digits

  Strategy strategy() const { return static_cast<Strategy>(kind.index()); }
  // Null under another strategy.
  const DeltaPlan* delta() const { return std::get_if<DeltaPlan>(&kind); }
  const BucketPlan* bucket() const { return std::get_if<BucketPlan>(&kind); }
  const FullPlan* full() const { return std::get_if<FullPlan>(&kind); }

  bool follows_clock() const { return delta() != nullptr && delta()->reads_clock; }

  // How often a sweep is due, if ever.
  std::optional<Duration> sweep_interval() const;
  bool sweeps_every_watermark() const;
};

}  // namespace viewtide::plan
