#include "evaluate/server_evaluator.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "bson/builder.h"
#include "bson/collation.h"
#include "control/scratch.h"
#include "mongo/filters.h"

namespace viewtide::evaluate {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;

// In a scratch collection in the target's database, since the source's is never written.
class ScratchUpload final : public Upload {
 public:
  ScratchUpload(const control::Fence& fence, Value options)
      : client_(fence.client()),
        scratch_(client_, fence, {}),
        // The deployment's default may be `majority`, which would miss the last inserts.
        options_(bson::with(options, "readConcern", doc("level", "local"))) {}

  void add(Value row) override {
    constexpr size_t kBatchBytes = size_t{2} << 20U;
    if (unsent_.bytes() + row.bytes().size() > kBatchBytes) send();
    unsent_.add(doc({{"_id", count_++}, {"row", row}}));
  }

  void finish() override { send(); }

  mongo::Cursor over_all(Value stages) override { return over(doc(), stages); }
  mongo::Cursor over_none(Value stages) override { return over(mongo::equals_any("_id", {}), stages); }

  // An election may have undone inserts, and a successor may have dropped the collection.
  void check_complete() override {
    if (mongo::estimate_count(client_, scratch_.name()) != count_) {
      throw ConcurrentChange("the scratch collection lost rows while it was in use");
    }
  }

 private:
  void send() {
    if (unsent_.count() == 0) return;
    const mongo::Namespace& name = scratch_.name();
    client_.run_unconfirmed(name.database,
                            doc({{"insert", name.collection}, {"documents", unsent_.finish()}}));
  }

  mongo::Cursor over(const Owned& filter, Value stages) {
    const Owned rows =
        bson::array({doc("$match", filter), doc("$sort", doc("_id", 1)), doc("$replaceWith", "$row")});
    return {client_, scratch_.name().database,
            mongo::aggregate_command(scratch_.name(), bson::concatenated(rows, stages), options_)};
  }

  mongo::Client& client_;
  control::ScratchCollection scratch_;
  Owned options_;
  bson::ArrayBuilder unsent_;
  int64_t count_ = 0;
};

class ServerEvaluator final : public Evaluator {
 public:
  ServerEvaluator(config::Connections& connections, detect::ReadPoint& point, const plan::Catalog& catalog,
                  const plan::Plan& plan)
      : connections_(connections),
        client_(connections.source()),
        point_(point),
        catalog_(catalog),
        plan_(plan) {}

  struct OnSecondConnection {};
  ServerEvaluator(const ServerEvaluator& first, OnSecondConnection /*tag*/)
      : connections_(first.connections_),
        client_(connections_.second_source()),
        own_point_(std::in_place, client_, first.point_),
        point_(*own_point_),
        catalog_(first.catalog_),
        plan_(first.plan_) {}

  detect::ReadPoint& point() override { return point_; }

  mongo::Cursor over_collection(const mongo::Namespace& input, Value stages, Value options = {}) override {
    return point_.aggregate(input, stages, bson::joined(view_options(), options));
  }

  mongo::Cursor over_ids(const mongo::Collection& input, std::span<const Value> ids, Value stages) override {
    const bool has_index = input.kind == mongo::Kind::collection && !input.clustered();
    return over_selected(input, ids, mongo::documents_with_ids(input, ids), stages,
                         has_index ? by_id_index() : Owned());
  }

  mongo::Cursor over_id_range(const mongo::Collection& input, Value from, Value to, Value stages) override {
    return over_selected(input, std::array{from, to}, bson::array({doc("$match", mongo::id_range(from, to))}),
                         stages, by_id_index());
  }

  mongo::Cursor over_rows(Value rows, Value stages, Joins joins) override {
    const mongo::Namespace& source = catalog_.inputs.front().name;
    const Owned command = mongo::aggregate_command(is_sharded() ? source : mongo::Namespace(),
                                                   bson::concatenated(giving(rows), stages), view_options());
    return joins == Joins::none ? mongo::Cursor(client_, source.database, command)
                                : point_.open(source.database, command);
  }

  std::unique_ptr<Upload> start_upload(const control::Fence& fence) override {
    return std::make_unique<ScratchUpload>(fence, view_options());
  }

  bool has_index_for(const mongo::Collection& input, Value query) override {
    const Owned find =
        doc({{"find", input.name.collection}, {"filter", query}, {"collation", view_options()["collation"]}});
    const Owned plans =
        client_.run(input.name.database, doc({{"explain", find}, {"verbosity", "queryPlanner"}}));
    return !plan::any_field(plans["queryPlanner"]["winningPlan"], [](const bson::Field& field) {
      return field.name == "stage" && field.value.as_string() == "COLLSCAN";
    });
  }

  Owned id_after(const mongo::Collection& input, Value from, size_t skipped) override {
    const Owned by_id = doc("_id", 1);
    const Owned command = doc({{"find", input.name.collection},
                               {"min", from.present() ? doc("_id", from) : Owned()},
                               {"hint", by_id},
                               {"sort", is_sharded() ? by_id : Owned()},
                               {"projection", by_id},
                               {"skip", static_cast<int64_t>(skipped)},
                               {"limit", 1},
                               {"singleBatch", true}});
    return point_.open(input.name.database, command).batch().first()["_id"];
  }

  int64_t estimate_count(const mongo::Namespace& input) override {
    return mongo::estimate_count(client_, input);
  }

  std::unique_ptr<Evaluator> on_second_connection() override {
    return std::make_unique<ServerEvaluator>(*this, OnSecondConnection{});
  }

 private:
  static Owned by_id_index() { return doc("hint", doc("_id", 1)); }
  bool is_sharded() const { return catalog_.deployment.topology == mongo::Topology::sharded; }

  Owned view_options() const {
    if (!plan_.follows_clock()) return plan_.options;
    return bson::with(plan_.options, "let",
                      bson::with(plan_.options["let"], plan::kInstantName, point_.instant()));
  }

  // The index on _id goes by the collection's collation. Where the view has another, and it matters to `ids`,
  // the documents are read first and then sent back.
  mongo::Cursor over_selected(const mongo::Collection& input, std::span<const Value> ids, Value selection,
                              Value stages, Value options) {
    constexpr size_t kMostBytes = size_t{8} << 20U;
    const Owned of_input =
        input.collation().present() ? bson::with(input.collation(), "version", {}) : Owned();
    const auto is_collated = [](Value id) { return id.is_container() || bson::has_string(id); };
    if (of_input == catalog_.collation || std::ranges::none_of(ids, is_collated)) {
      return over_collection(input.name, bson::concatenated(selection, stages), options);
    }
    bson::ArrayBuilder documents;
    point_.aggregate(input.name, selection, options).for_each([&](Value document) {
      if (documents.add(document).count() > 1 && documents.bytes() > kMostBytes) throw TooManyDocuments();
    });
    return over_rows(documents.finish(), stages, Joins::some);
  }

  // The first stages of a pipeline over the rows.
  Owned giving(Value rows) const {
    if (!is_sharded()) return bson::array({doc("$documents", bson::literal(rows))});
    // A router keeps $documents to itself, where it can neither join nor spill to disk. $facet gives one
    // document whatever the collection holds, and that carries the rows to a shard.
    return bson::array({doc("$limit", 1),
                        doc("$facet", doc("ignored", bson::array({doc("$count", "count")}))),
                        doc("$replaceWith", doc("row", bson::literal(rows))), doc("$unwind", "$row"),
                        doc("$replaceWith", "$row")});
  }

  config::Connections& connections_;
  mongo::Client& client_;
  std::optional<detect::ReadPoint> own_point_;
  detect::ReadPoint& point_;
  const plan::Catalog& catalog_;
  const plan::Plan& plan_;
};

}  // namespace

std::unique_ptr<Evaluator> make_server_evaluator(config::Connections& connections, detect::ReadPoint& point,
                                                 const plan::Catalog& catalog, const plan::Plan& plan) {
  return std::make_unique<ServerEvaluator>(connections, point, catalog, plan);
}

}  // namespace viewtide::evaluate
