#include "admin/drop.h"

#include <fmt/core.h>

#include <algorithm>

#include "bson/builder.h"
#include "cli/commands.h"

namespace viewtide::cli {
namespace {

// A view that has been taken out of the file can still be dropped, from the default database.
Exit drop(Invocation& invocation, const std::string& name) {
  const config::Config& config = invocation.config();
  const auto view = std::ranges::find(config.views, name, &config::View::name);
  const bool configured = view != config.views.end();
  const control::RecordId id =
      configured ? control::RecordId::of(*view) : control::RecordId{config.database, name};
  if (!configured && (id.database.empty() || !control::read_record(invocation.connections().target(), id))) {
    throw UsageError(fmt::format("no view of this name is in {}, or on record in its `database`",
                                 invocation.arguments().config_path));
  }
  const bool deleting = invocation.arguments().delete_target;
  const admin::Dropped dropped = admin::drop_view(
      invocation.connections(), config, id, deleting ? admin::TargetFate::remove : admin::TargetFate::keep);

  std::string text = dropped.had_record ? "dropped" : "nothing was on record";
  if (dropped.target && dropped.removed && dropped.removed != publish::Removed::collection) {
    text += fmt::format("; its {} were removed from {}",
                        dropped.removed == publish::Removed::rows ? "rows" : "fields",
                        dropped.target->full_name());
  } else if (dropped.target) {
    text += fmt::format("; {} {}", dropped.target->full_name(), deleting ? "was deleted" : "stays");
  } else if (deleting) {
    text += "; it had no target of its own to delete";
  }
  invocation.report(
      name, bson::doc({{"dropped", dropped.had_record}, {"target_deleted", deleting && dropped.target}}),
      fmt::format("{}: {}", name, text));
  return Exit::done;
}

}  // namespace

Exit run_drop(Invocation& invocation) {
  invocation.require_names("drop");
  return invocation.for_each_name(invocation.arguments().views,
                                  [&](const std::string& name) { return drop(invocation, name); });
}

}  // namespace viewtide::cli
