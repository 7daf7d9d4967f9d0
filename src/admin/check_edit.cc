#include "admin/check_edit.h"

#include "preflight/inspection.h"
#include "preflight/target_check.h"
#include "publish/indexes.h"

namespace viewtide::admin {

void check_edit(config::Connections& connections, const config::View& view) {
  const preflight::SourceInfo source = preflight::preview_source(connections.source(), view);
  preflight::validate_pipeline(connections.source(), view, source);
  preflight::check_prerequisite(source.plan);
  preflight::check_target(connections.target(), view, source,
                          preflight::inspect_target(connections.target(), view));
  publish::try_indexes(connections.target(), view, source.plan.writes.owns());
}

}  // namespace viewtide::admin
