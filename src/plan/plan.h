#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "bson/value.h"
#include "config/config.h"
#include "mongo/catalog.h"
#include "plan/buckets.h"
#include "plan/catalog.h"
#include "plan/steps.h"

// Every choice about how a view is kept, as plain data. Planning does no I/O; a refresh only follows the
// plan.
namespace viewtide::plan {

using config::Strategy;

enum class Detection { none, stream, watermark };

struct Plan {
  Strategy strategy = Strategy::full;
  std::string reason;
  std::vector<std::string> warnings;
  // Changes whenever stored state or rows could mean something else. Spacing and comments do not count.
  std::string definition;

  // What it would be under `full`. A view that a new release can keep better has not been edited.
  std::string definition_in_full;
  // Changes only with the configuration, and not with what the deployment holds.
  std::string as_written;

  // Computes the view from scratch over `source`, with open orders settled by the source's _id.
  mongo::Namespace source;
  bson::Owned whole_pipeline;
  bool wraps_rows = false;  // as { _id: origin, row: ... }, where the origin may be missing
  // The first stages, which a single document can break, with next to no output. For finding that document
  // when the whole pipeline fails; missing if no filter may come before them.
  bson::Owned probe_pipeline;
  bson::Owned options;  // for every aggregate
  bson::Owned collation;
  // Top-level fields that say when their row last changed. Pipelines put a placeholder in them.
  std::vector<std::string> stamps;
  // Fields whose arrays are sets, in which order means nothing.
  std::vector<std::string> set_fields;

  // It adds numbers up, and so may lose digits that cancel out.
  bool sums = false;
  bool deviates = false;  // it takes a standard deviation, of which the server loses more digits

  // Why two runs over the same data can differ, if they can.
  std::optional<std::string> unrepeatable;
  bool depends_on_indexes = false;  // as $text does

  // Of the source. Under `full`, a stream only tells whether the refresh can be skipped.
  Detection detection = Detection::none;
  Watermarks watermarks;
  bool reads_snapshots = false;
  // A command that the user must run before the view can be refreshed, if there is one.
  std::string prerequisite;

  std::optional<Buckets> buckets;  // `bucket` only
  bool dates_only = false;         // the period's field can hold nothing but dates
  // `delta` only:
  std::vector<Stage> stages;  // simplified
  Steps dataflow;
  std::string dataflow_digest;  // local state is good for this one alone

  // How often a sweep is due, if ever.
  std::optional<Duration> sweep_interval() const;
};

// Throws UsageError if the view names a strategy that cannot keep it.
Plan make_plan(const config::View& view, const Catalog& catalog);

}  // namespace viewtide::plan
