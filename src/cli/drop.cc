#include "admin/drop.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "cli/commands.h"
#include "config/tenants.h"
#include "mongo/error.h"

namespace viewtide::cli {
namespace {

// A view that has been taken out of the file can still be dropped: from the default database, or from the
// one after its @.
std::optional<control::RecordId> find_on_record(mongo::Client& client, const std::string& database,
                                                const std::string& name) {
  std::vector<control::RecordId> places{{database, name}};
  if (const size_t at = name.rfind('@'); at != std::string::npos) {
    places.push_back({name.substr(at + 1), name.substr(0, at)});
  }
  const auto found = std::ranges::find_if(places, [&](const control::RecordId& id) {
    return !id.database.empty() && control::read_record(client, id);
  });
  return found == places.end() ? std::nullopt : std::optional(*found);
}

// Another file may have a view of the same name, so without its `databases` a name drops no tenant's view.
std::string advice_on_tenants(mongo::Client& client, const std::string& name) {
  constexpr size_t kMostShown = 10;
  std::vector<std::string> found;
  for (const std::string& database : mongo::list_databases(client)) {
    try {
      if (control::has_record(client, {database, name})) {
        found.push_back(fmt::format("{}@{}", name, database));
      }
    } catch (const mongo::Error& error) {
      if (error.fault() != mongo::Fault::denied) throw;
    }
  }
  if (found.empty()) return "";
  const int64_t count = std::ssize(found);
  found.resize(std::min(found.size(), kMostShown));
  return fmt::format(
      R"(. It is on record in {}, as in {}. Name each of those, or put its table back with refresh = "manual")",
      counted(count, "other database"), join(found));
}

Exit drop(Invocation& invocation, const std::string& name) {
  const config::Config& config = invocation.config();
  const auto view = std::ranges::find(config.views, name, &config::View::name);
  const auto id = view != config.views.end()
                      ? control::RecordId::of(*view)
                      : find_on_record(invocation.connections().target(), config.database, name);
  if (!id) {
    throw UsageError(fmt::format("no view of this name is in {}, or on record in its `database`{}",
                                 invocation.arguments().config_path,
                                 advice_on_tenants(invocation.connections().target(), name)));
  }
  const bool deleting = invocation.arguments().delete_target;
  const admin::Dropped dropped = admin::drop_view(
      invocation.connections(), config, *id, deleting ? admin::TargetFate::remove : admin::TargetFate::keep);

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
  std::vector<std::string> names;
  for (const std::string& name : invocation.arguments().views) {
    const size_t before = names.size();
    for (const config::View& view : invocation.config().views) {
      if (config::is_named(view, name)) names.push_back(view.name);
    }
    if (names.size() == before) names.push_back(name);
  }
  return invocation.for_each_name(names, [&](const std::string& name) { return drop(invocation, name); });
}

}  // namespace viewtide::cli
