#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "plan/target/view_graph.h"
#include "service/service.h"
#include "state/folder.h"

namespace viewtide::cli {

Exit run_service(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  invocation.for_each_view([](const config::View& /*view*/) { return Exit::done; });  // refuses unknown names
  const auto load = [&] {
    config::Config config = plan::link_views(config::load(arguments.config_path));
    // An editor that is half way through saving must not stop every view.
    if (config.views.empty()) throw UsageError(arguments.config_path + " defines no view");
    std::erase_if(config.views, [&](const config::View& view) {
      return !arguments.views.empty() && !one_of(view.name, arguments.views);
    });
    return config;
  };
  state::ScratchDirectory::remove_abandoned();
  service::serve(load, arguments.json ? service::LogFormat::json : service::LogFormat::text);
}

}  // namespace viewtide::cli
