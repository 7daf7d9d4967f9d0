#include "cli/commands.h"
#include "config/tenants.h"
#include "plan/target/view_graph.h"
#include "service/service.h"
#include "state/folder.h"

namespace viewtide::cli {

Exit run_service(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const auto load = [&] {
    config::Config config = config::load(arguments.config_path);
    // An editor that is half way through saving must not stop every view.
    if (config.views.empty()) {
      throw UsageError(arguments.config_path + " defines no view; add a [views.NAME] table");
    }
    plan::link_views(config);  // for its errors, which need no server
    return config;
  };
  config::check_names(load().views, arguments.views, arguments.config_path);
  state::ScratchDirectory::remove_abandoned();
  service::serve(load, arguments.views, arguments.json ? service::LogFormat::json : service::LogFormat::text);
}

}  // namespace viewtide::cli
