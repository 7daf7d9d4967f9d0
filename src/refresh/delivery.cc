#include "refresh/delivery.h"

#include <fmt/core.h>

#include <set>

#include "base/progress.h"
#include "base/text.h"
#include "bson/builder.h"
#include "mongo/cursor.h"
#include "plan/stage.h"
#include "publish/indexes.h"

namespace viewtide::refresh {
namespace {

using bson::doc;
using FieldNames = std::set<std::string, std::less<>>;

std::string_view top_level(std::string_view path) { return path.substr(0, path.find('.')); }

bson::Owned key_projection(const config::View& view) {
  bson::Owned projection = doc();
  for (const std::string& field : view.key) projection = bson::with(projection, top_level(field), 1);
  return projection;
}

// The fields that the target's rows have, less those that the view's rows have or that its pipeline names.
FieldNames never_written(FieldNames fields, const config::View& view, const delta::Output& output) {
  const auto strike = [&](const bson::Field& field) {
    if (const auto found = fields.find(top_level(field.name)); found != fields.end()) fields.erase(found);
    return false;
  };
  fields.erase("_id");
  output.for_each_document([&](bson::Value row) {
    for (const bson::Field& field : row) strike(field);
  });
  const std::vector<plan::Stage> stages = plan::stages_of(view.pipeline);
  if (!stages.empty() && one_of(stages.back().name, {"$group", "$project", "$set", "$addFields"}) &&
      !plan::is_exclusion(stages.back())) {
    for (const bson::Field& field : stages.back().body) strike(field);
  }
  return fields;
}

}  // namespace

Delivery::Delivery(Connections& connections, const config::View& view, const Source& source,
                   const Destination& destination, publish::Fence& fence, Consent consent,
                   publish::RowCounts& counts)
    : connections_(connections),
      view_(view),
      source_(source),
      destination_(destination),
      fence_(fence),
      consent_(consent),
      counts_(counts),
      record_(destination.record.value_or(publish::Record{})) {}

std::optional<std::string> Delivery::doubt() const {
  if (consent_.adopting) return "the target is being adopted";
  if (is_first()) return "the view is new";
  if (record_.contents.definition != source_.plan.definition) return "the definition was edited";
  if (record_.contents.inputs != source_.identity) return "the source was replaced";
  if (record_.contents.target_uuid != destination_.target.uuid) return "the target was dropped or replaced";
  return std::nullopt;
}

void Delivery::announce_build() { fence_.set(doc({{"state", "building"}, {"error", nullptr}})); }

void Delivery::compare(delta::Output& output) {
  if (!target_exists()) return;
  mongo::Client& client = connections_.target();
  const bool check_fields = consent_.adopting && !consent_.confirmed;
  Progress progress(view_.name + ": comparing", "rows", mongo::estimate_count(client, view_.target));
  FieldNames fields;
  int64_t rows = 0;
  int64_t extra = 0;
  const bson::Owned query = doc({{"find", view_.target.collection},
                                 {"projection", check_fields ? doc() : key_projection(view_)},
                                 {"readConcern", doc("level", "local")}});
  mongo::Cursor(client, view_.target.database, query).for_each([&](bson::Value row) {
    if (check_fields) {
      for (const bson::Field& field : row) fields.emplace(field.name);
    }
    ++rows;
    extra += output.enqueue_if_absent(row) ? 1 : 0;
    progress.advance(1);
  });
  output.commit();

  const std::string way_on = fmt::format(
      "See what differs with `viewtide verify {0}`; to go ahead, run `viewtide rebuild --yes {0}`",
      view_.name);
  if (check_fields && !(fields = never_written(std::move(fields), view_, output)).empty()) {
    throw Blocked(
        fmt::format("rows of {} have fields that the pipeline never writes ({}), which adopting it would "
                    "erase. {}",
                    view_.target.full_name(), shortened(join({fields.begin(), fields.end()}), 200), way_on));
  }
  if (const auto cause = doubt(); cause && !consent_.confirmed && view_.max_delete.exceeded_by(extra, rows)) {
    throw Blocked(
        fmt::format("{}, and going on would delete {} of the {} rows of {}, which is more than `max_delete`. "
                    "Nothing was written. {}",
                    *cause, extra, rows, view_.target.full_name(), way_on));
  }
}

void Delivery::publish(delta::Output& output, const std::string& version, const Checkpoint& checkpoint) {
  mongo::Client& client = connections_.target();
  check_not_replaced(connections_.source(), source_);
  const publish::Publication publication{.contents = {.target = view_.target.collection,
                                                      .target_uuid = destination_.target.uuid,
                                                      .definition = source_.plan.definition,
                                                      .inputs = source_.identity,
                                                      .version = version},
                                         .checkpoint = checkpoint_fields(checkpoint)};
  publish::Publisher publisher(client, fence_, view_, output,
                               {output.row_key(), source_.plan.stamps, checkpoint.as_of}, counts_);
  if (!target_exists()) return publisher.create_target(source_.plan.collation, publication);
  if (mongo::describe_collection(client, view_.target).uuid != destination_.target.uuid) {
    throw Overtaken("the target was dropped or replaced during the refresh");
  }
  const bool aligned = try_to_align_indexes();
  publisher.publish(destination_.target, publication);
  if (!aligned) publish::align_indexes(client, fence_, view_, destination_.target, record_.indexes);
}

void Delivery::publish_nothing(const Checkpoint& checkpoint) {
  publish::align_indexes(connections_.target(), fence_, view_, destination_.target, record_.indexes);
  fence_.set(checkpoint_fields(checkpoint));
}

// A unique index may have to wait until the rows that break it are gone.
bool Delivery::try_to_align_indexes() {
  try {
    publish::align_indexes(connections_.target(), fence_, view_, destination_.target, record_.indexes);
    return true;
  } catch (const mongo::Error& error) {
    if (error.code() != mongo::code::kDuplicateKey) throw;
    return false;
  }
}

bson::Owned Delivery::checkpoint_fields(const Checkpoint& checkpoint) const {
  const Duration usual_lag = std::chrono::minutes(source_.plan.strategy == plan::Strategy::full ? 10 : 1);
  return doc({{"state", "fresh"},
              {"error", nullptr},
              {"asOf", checkpoint.as_of},
              {"staleAt", checkpoint.as_of + view_.max_lag.value_or(usual_lag)},
              {"checkpoint", checkpoint.position.present() ? checkpoint.position : doc()}});
}

}  // namespace viewtide::refresh
