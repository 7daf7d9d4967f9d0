#include "admin/drop.h"

#include "bson/builder.h"
#include "control/feed.h"
#include "control/history.h"
#include "control/lease.h"
#include "control/scratch.h"
#include "control/service_requests.h"
#include "publish/merge.h"
#include "state/folder.h"

namespace viewtide::admin {

using bson::doc;

Dropped drop_view(config::Connections& connections, const config::Config& config, const control::RecordId& id,
                  TargetFate fate) {
  mongo::Client& client = connections.target();
  state::Folder folder(config.state_dir, id.database, id.view);
  const auto record = control::read_record(client, id);
  Dropped dropped{.had_record = record.has_value()};
  if (record) {
    control::Lease lease(client, id, folder.identity(),
                         std::make_shared<control::Heartbeat>(client.uri(), config.lease));
    // Raising the epoch first keeps a paused worker from writing the target back into being.
    control::Fence fence(client, mongo::describe_deployment(client), id, lease, record,
                         {record->footprint, record->definition, record->strategy, record->adopting,
                          record->merging, record->as_written});
    if (record->merging) publish::stop_merges(client, id);
    if (record->feed) fence.set(doc("feed.ended", true));  // in case this is cut short
    const mongo::Namespace target{id.database, record->contents.target};
    const mongo::Collection found =
        target.collection.empty() ? mongo::Collection() : mongo::describe_collection(client, target);
    if (found.exists() && found.uuid == record->contents.target_uuid) {
      dropped.target = target;
      if (fate == TargetFate::remove) dropped.removed = publish::remove_from_target(fence, *record, found);
    }
    control::drop_scratch_collections(client, id, INT64_MAX);

    control::delete_requests(client, id);
    control::drop_feed(client, id);
    control::delete_record(client, id);
    lease.forget();
  }
  control::delete_history(client, id);  // a view that never started may have one too
  folder.remove();
  return dropped;
}

}  // namespace viewtide::admin
