#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/connections.h"
#include "control/record.h"
#include "dataflow/row_key.h"
#include "plan/plan.h"

// The checks that run before any write.
namespace viewtide::preflight {

// What the source's deployment holds, and the plan that follows from it.
struct SourceInfo {
  plan::Catalog catalog;
  plan::Plan plan;
  // Changes when the cluster or any collection read is replaced by another of the same name.
  std::string identity;
  // A digest of the inputs' indexes, if they decide the result, as for $text. No change stream reports them.
  std::string indexes;
  // Of the views whose targets it reads, as they were before the read point was fixed.
  control::Freshness upstream;
  // The simple one also where the server can make no keys.
  bson::Collation collation;

  // As $merge does, a view that owns fields finds their documents by its collation.
  dataflow::RowKey row_key() const {
    const plan::Ownership& owns = plan.writes.owns();
    return dataflow::RowKey(owns.key, owns.has_fields() ? collation : bson::Collation());
  }
};

// Throws if the source does not exist: a missing source must never empty a view.
SourceInfo inspect_source(mongo::Client& client, const config::View& view);
// The same, but a source that another view has yet to build passes.
SourceInfo preview_source(mongo::Client& client, const config::View& view);

// Throws ConcurrentChange if a collection has been replaced since `source` was inspected. A snapshot read of
// a collection that was dropped or renamed can come back empty without an error.
void check_not_replaced(mongo::Client& client, const SourceInfo& source);

// Has the server parse the user's own pipeline, over no documents. Throws UsageError if it objects.
void validate_pipeline(mongo::Client& client, const config::View& view, const SourceInfo& source);

// Throws if the user has to run a command before the view can be refreshed.
void check_prerequisite(const plan::Plan& plan);

// The plan's warnings, and those that take a look at the source's indexes.
std::vector<std::string> warnings_about(mongo::Client& client, const config::View& view,
                                        const SourceInfo& source);

// What the target's deployment holds.
struct TargetInfo {
  mongo::Deployment deployment;
  std::optional<control::Record> record;
  mongo::Collection target;
};

TargetInfo inspect_target(mongo::Client& client, const config::View& view);

}  // namespace viewtide::preflight
