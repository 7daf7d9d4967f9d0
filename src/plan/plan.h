#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "bson/value.h"
#include "config/config.h"
#include "mongo/catalog.h"
#include "plan/buckets.h"

// Every choice about how a view is kept, as plain data. Planning does no I/O; a refresh only follows the
// plan.
namespace viewtide::plan {

using config::Strategy;

// What the planner needs to know about the source's deployment.
struct Catalog {
  mongo::Deployment deployment;
  std::vector<mongo::Collection> inputs;    // in the order of View::reads
  std::optional<Duration> source_lifetime;  // its TTL; looked up only for a view that freezes
};

enum class Function { sum, average, least, greatest };

struct Accumulator {
  std::string field;
  Function function = Function::sum;
  // The argument: a field of the evaluated document, or else the same constant for every member.
  std::string argument;
  bson::Owned constant;
};

// Takes evaluated documents of the form { _id: origin, key: ..., <arguments> }.
struct Group {
  // Set for a key like { a: '$x' }, where the server turns a missing value into null. Wider keys leave it
  // out.
  std::string lone_key_field;
  std::vector<Accumulator> accumulators;
};

// Takes evaluated documents of the form { _id: origin, row: ... }, and holds the rows that the target should
// have.
struct Output {};

// Row-wise stages, which the server evaluates, and the operator that takes what they give. The first step
// reads the source, and an origin is a document's _id. Each later one reads the rows of the operator before
// it, which bring their origin along in kOriginField.
struct Step {
  std::vector<std::string> stages;  // the user's, for people: "$match (stage 1)"
  bson::Owned pipeline;  // as the server gets them; missing when rows can go straight to the operator
  std::variant<Group, Output> op;
};

constexpr std::string_view kOriginField = "_viewtide_origin_5c1e";

enum class Detection { none, stream, watermark };

struct Plan {
  Strategy strategy = Strategy::full;
  std::string reason;
  std::vector<std::string> warnings;
  // Changes whenever stored state or rows could mean something else. Spacing and comments do not count.
  std::string definition;

  // Computes the view from scratch, with open orders settled by the source's _id.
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

  // Under `full`, a stream only tells whether the refresh can be skipped.
  Detection detection = Detection::none;
  bool reads_snapshots = false;
  // A command that the user must run before the view can be refreshed, if there is one.
  std::string prerequisite;

  std::optional<Buckets> buckets;  // `bucket` only
  bool dates_only = false;         // the period's field can hold nothing but dates
  std::vector<Step> steps;         // `delta` only
};

// Throws UsageError if the view names a strategy that cannot keep it.
Plan make_plan(const config::View& view, const Catalog& catalog);

}  // namespace viewtide::plan
