#include <fmt/core.h>

#include <cstring>
#include <memory>

#include "bson/builder.h"
#include "bson/print.h"
#include "cli/commands.h"

namespace viewtide::cli {
namespace {

constexpr const char* kStarter =
    R"toml(# A replica set, even of one member, lets views follow changes. To keep a password out of this
# file, set $VIEWTIDE_URI instead.
uri = "mongodb://127.0.0.1:27017/"
database = "shop"

# target_uri = "mongodb://..."   # to keep the views on another cluster
# state_dir = ".viewtide"        # local state, relative to this file; a cache that Viewtide can rebuild

# One table per view. Its rows go to a collection of the same name.
[views.sales_by_region]
source = "orders"
# Paste the pipeline as it is in mongosh or Compass, or name a file with pipeline_file = "sales.js".
pipeline = '''[
  { $match: { status: 'paid' } },
  { $group: { _id: '$region', total: { $sum: '$amount' }, orders: { $sum: 1 } } },
]'''

# target = "sales_by_region"
# key = ["_id"]                          # the fields that tell rows apart
# indexes = ["{ key: { total: -1 } }"]
# refresh = "continuous"                 # under `viewtide run`; or "10m", "30 3 * * *" or "manual"
# max_lag = "1m"                         # older than this, `status` calls the view stale
# feed = "7d"                            # keep each change of a row for this long, for `viewtide tail`
)toml";

}  // namespace

Exit run_init(const Arguments& arguments) {
  const std::string& path = arguments.config_path;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "wx"), std::fclose);
  if (!file && errno == EEXIST) {
    throw UsageError(fmt::format("{} already exists; edit it, or name another file with -c", path));
  }
  if (!file || std::fputs(kStarter, file.get()) < 0 || std::fflush(file.get()) != 0) {
    throw Error(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  }
  if (arguments.json) {
    fmt::print("{}\n", bson::to_json(bson::doc({{"view", "sales_by_region"}, {"file", path}})));
  } else {
    fmt::print(
        "Wrote {}. Put your URI and pipeline in it, then run `viewtide explain` and `viewtide refresh`.\n",
        path);
  }
  return Exit::done;
}

}  // namespace viewtide::cli
