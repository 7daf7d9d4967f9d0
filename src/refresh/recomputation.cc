#include "refresh/recomputation.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/pause_point.h"
#include "base/progress.h"
#include "bson/ordered_key.h"
#include "mongo/error.h"
#include "mongo/filters.h"
#include "publish/scratch.h"
#include "refresh/batcher.h"
#include "refresh/refusals.h"
#include "refresh/rows_query.h"

namespace viewtide::refresh {
namespace {

using bson::doc;
using Identity = plan::Partitions::Identity;
using Revision = delta::Partitions::Revision;
using Kind = publish::Rejection::Kind;

constexpr size_t kBatchBytes = size_t{2} << 20U;
// One of these on top of a full batch still fits a command.
constexpr size_t kLargestInline = size_t{10} << 20U;

// Members are numbered in their order, across the partitions that travel together.
struct Stale {
  std::vector<std::string> keys;
  std::vector<bson::Owned> ids;
  std::vector<size_t> ends;  // of each partition's members
  std::vector<bson::Owned> rows;
  std::vector<std::string> result_keys;

  size_t start_of(size_t partition) const { return partition == 0 ? 0 : ends[partition - 1]; }
};

// Puts what the pipeline gives under the keys that the plan's identity leads to.
class ResultWriter {
 public:
  ResultWriter(delta::Partitions& op, std::span<const std::string> partitions,
               const std::vector<std::string>& member_keys)
      : identity_(op.plan().identity),
        revision_(op, partitions),
        partition_(partitions.front()),
        member_keys_(member_keys) {}

  void put(bson::Value result) {
    const bson::Value identity = result["_id"];
    if (identity_ == Identity::member) {
      return revision_.put(member_keys_.at(identity.as_int64()), result["row"]);
    }
    std::string key = bson::ordered_key(identity);
    if (identity_ == Identity::value) {
      repeats_ = key == last_ ? repeats_ + 1 : 0;
      last_ = key;
      append_big_endian(key.insert(0, partition_), repeats_);
    }
    revision_.put(key, result["row"]);
  }

  void finish() { revision_.finish(); }

 private:
  Identity identity_;
  Revision revision_;
  const std::string& partition_;
  const std::vector<std::string>& member_keys_;
  std::string last_;
  uint32_t repeats_ = 0;
};

class Recomputation {
 public:
  Recomputation(const Pass& pass, const plan::Step& last)
      : attempt_(pass.attempt()),
        state_(pass.state()),
        op_(pass.dataflow().partitions(last.op)),
        last_(last),
        most_partitions_(std::min(detect::kMostChanges, attempt_.view.batch_size)),
        batcher_(most_partitions_, most_partitions_) {}

  void run() {
    Progress progress(attempt_.view.name + ": recomputing", "partitions", 0);
    delta::Partitions::Members members(op_);
    for (state::Scan entry = op_.stale().scan(); entry.valid();) {
      attempt_.delivery.check_lease();
      const Stale stale = take(entry, members);
      for (size_t done = 0; done < stale.keys.size();) done += compute_inline(stale, done);
      state_.store().commit_if_large();
      progress.advance(static_cast<int64_t>(stale.keys.size()));
    }
    if (emptied_) op_.stale().start_next_round();
    state_.store().commit();
    pause_point("recomputed");
  }

 private:
  // Deals with a slice, or a large partition, on the way.
  Stale take(state::Scan& entry, delta::Partitions::Members& members) {
    Stale stale;
    for (size_t bytes = 0; entry.valid() && stale.keys.size() < most_partitions_ && bytes < kBatchBytes;
         entry.next()) {
      const std::string key(entry.key());
      if (op_.plan().slice) {
        take_slice(key);
        continue;
      }
      const size_t start = stale.rows.size();
      size_t size = 0;
      members.for_each(key, [&](std::string_view result_key, bson::Value row) {
        size +=
            stale.rows
                .emplace_back(bson::with(row, plan::kOriginField, static_cast<int32_t>(stale.rows.size())))
                .bytes()
                .size();
        stale.result_keys.emplace_back(result_key);
        return size <= kLargestInline;
      });
      if (size > kLargestInline) {
        stale.rows.resize(start);
        stale.result_keys.resize(start);
        compute_in_scratch(key, bson::unpack(entry.value()));
        continue;
      }
      stale.keys.push_back(key);
      stale.ids.emplace_back(bson::unpack(entry.value()));
      stale.ends.push_back(stale.rows.size());
      bytes += size;
    }
    return stale;
  }

  // One that has met a failure stays stale, and the next refresh evaluates the failure's origin again.
  void take_slice(const std::string& partition) {
    const plan::Steps& plan = attempt_.source.plan.dataflow;
    const auto failures = op_.take_slice(partition, publish::Quarantine::kMostEntries + 1);
    if (failures.empty()) return op_.stale().erase(partition);
    const size_t first_step = std::ranges::find(plan.steps, last_.op, &plan::Step::op) - plan.steps.begin();
    for (const auto& [branch, origin, id, error] : failures)
      state_.dataflow().dirty(first_step + branch).push(origin, bson::pack(id));
    state_.store().commit();
    for (const auto& [branch, origin, id, error] : failures) {
      const plan::Step& step = plan.steps.at(first_step + branch);
      set_aside({step.input ? Kind::document : Kind::group, id.present() ? id : nullptr, error,
                 plan::place_of_origins(step, plan, attempt_.source.catalog)});
    }
  }

  // Returns how many partitions it dealt with, from `first` on.
  size_t compute_inline(const Stale& stale, size_t first) {
    const Evaluation evaluation = batcher_.next(
        [&](size_t most) {
          const size_t count = std::min(most, stale.keys.size() - first);
          const auto rows =
              std::span(stale.rows).first(stale.start_of(first + count)).subspan(stale.start_of(first));
          return Batcher::Query{count,
                                query_over_rows(attempt_.source, bson::array_of(rows), op_.plan().pipeline)};
        },
        [&](bson::Value command) {
          return mongo::Cursor(attempt_.client, attempt_.view.source.database, command);
        });
    const auto partitions = std::span(stale.keys).subspan(first, evaluation.inputs);
    if (evaluation.error) {
      reject(partitions.front(), stale.ids[first], *evaluation.error);
      return 1;
    }
    ResultWriter writer(op_, partitions, stale.result_keys);
    for (const delta::Evaluated& result : evaluation.results.documents) writer.put(result.document);
    writer.finish();
    for (const std::string& partition : partitions) op_.stale().erase(partition);
    return partitions.size();
  }

  void compute_in_scratch(const std::string& partition, bson::Value id) {
    mongo::Client& client = attempt_.delivery.client();
    const publish::ScratchCollection scratch(client, attempt_.delivery.fence(), {});
    const mongo::Namespace& name = scratch.name();
    const std::vector<std::string> member_keys = upload(partition, client, name);
    const auto open = [&](const bson::Owned& filter) {
      bson::ArrayBuilder pipeline;
      pipeline.add(doc("$match", filter)).add(doc("$sort", doc("_id", 1))).add(doc("$replaceWith", "$row"));
      // The deployment's default may be `majority`, which would miss the last inserts.
      const bson::Owned options =
          bson::with(attempt_.source.plan.options, "readConcern", doc("level", "local"));
      return mongo::Cursor(
          client, name.database,
          mongo::aggregate_command(name, pipeline.add_all(op_.plan().pipeline).finish(), options));
    };
    const auto compute = [&] {
      state_.store().commit();  // what a try before this one has put
      ResultWriter writer(op_, {&partition, 1}, member_keys);
      open(doc()).for_each([&](bson::Value result) {
        writer.put(result);
        state_.store().commit_if_large();
      });
      // An election may have undone inserts, and a successor may have dropped the collection.
      if (mongo::estimate_count(client, name) != static_cast<int64_t>(member_keys.size())) {
        throw Overtaken("the scratch collection lost rows while it was in use");
      }
      writer.finish();
      op_.stale().erase(partition);
    };
    if (const auto cause = recurring_refusal(compute, [&] { open(mongo::equals_any("_id", {})); })) {
      state_.store().commit();
      reject(partition, id, *cause);
    }
  }

  std::vector<std::string> upload(const std::string& partition, mongo::Client& client,
                                  const mongo::Namespace& scratch) {
    std::vector<std::string> member_keys;
    bson::ArrayBuilder documents;
    const auto send = [&] {
      if (documents.count() > 0) {
        client.run_unconfirmed(scratch.database,
                               doc({{"insert", scratch.collection}, {"documents", documents.finish()}}));
      }
    };
    delta::Partitions::Members(op_).for_each(partition, [&](std::string_view result_key, bson::Value row) {
      if (documents.bytes() + row.bytes().size() > kBatchBytes) send();
      const auto number = static_cast<int64_t>(member_keys.size());
      documents.add(doc({{"_id", number}, {"row", bson::with(row, plan::kOriginField, number)}}));
      member_keys.emplace_back(result_key);
      return true;
    });
    send();
    return member_keys;
  }

  void reject(const std::string& partition, bson::Value id, const std::string& error) {
    set_aside({Kind::group,
               id,
               error,
               {attempt_.source.plan.dataflow.operators[last_.op].stage, plan::Place::Side::before}});
    Revision(op_, {&partition, 1}).finish();
  }

  void set_aside(publish::Rejection rejection) {
    last_.side_of ? state_.dataflow().dirty_every_row(*last_.side_of)
                  : attempt_.quarantine.add(std::move(rejection));
    emptied_ = false;
  }

  const Attempt& attempt_;
  LocalState& state_;
  delta::Partitions& op_;
  const plan::Step& last_;
  size_t most_partitions_;
  Batcher batcher_;
  bool emptied_ = true;
};

}  // namespace

void recompute(const Pass& pass, const plan::Step& last) {
  if (!pass.dataflow().partitions(last.op).stale().empty()) Recomputation(pass, last).run();
}

}  // namespace viewtide::refresh
