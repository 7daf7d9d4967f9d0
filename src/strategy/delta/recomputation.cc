#include "strategy/delta/recomputation.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/pause_point.h"
#include "base/progress.h"
#include "evaluate/batcher.h"
#include "mongo/error.h"
#include "strategy/delta/many_rows.h"

namespace viewtide::strategy {
namespace {

using Identity = plan::Partitions::Identity;
using Revision = dataflow::Partitions::Revision;

constexpr size_t kBatchBytes = size_t{2} << 20U;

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
  ResultWriter(dataflow::Partitions& op, std::span<const std::string> partitions,
               const std::vector<std::string>& member_keys)
      : op_(op), revision_(op, partitions), member_keys_(member_keys) {}

  void put(bson::Value result) {
    const bson::Value identity = result["_id"];
    if (op_.plan().identity == Identity::member) {
      return revision_.put(member_keys_.at(identity.as_int64()), result["row"]);
    }
    std::string key = op_.key_of_result(identity);
    if (op_.plan().identity != Identity::partition) {
      const uint32_t earlier = repeats_[key]++;
      append_big_endian(key, earlier);
    }
    revision_.put(key, result["row"]);
  }

  void finish() { revision_.finish(); }

 private:
  const dataflow::Partitions& op_;
  Revision revision_;
  const std::vector<std::string>& member_keys_;
  std::unordered_map<std::string, uint32_t> repeats_;
};

class Recomputation {
 public:
  Recomputation(const StepContext& context, const plan::Step& last)
      : context_(context),
        state_(context.state),
        op_(state_.dataflow().partitions(last.op)),
        last_(last),
        most_partitions_(std::min(detect::kMostChanges, context_.view.batch_size)),
        batcher_(op_.plan().pipeline, most_partitions_, most_partitions_) {}

  void run() {
    Progress progress(context_.view.name + ": recomputing", "partitions", 0);
    op_.widen_stale();
    extra_rows_ = op_.extra_rows();
    dataflow::Partitions::Members members(op_);
    for (state::Scan entry = op_.stale().scan(); entry.valid();) {
      context_.checkpointer.permit().check();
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
  Stale take(state::Scan& entry, dataflow::Partitions::Members& members) {
    Stale stale;
    for (size_t bytes = 0; entry.valid() && stale.keys.size() < most_partitions_ && bytes < kBatchBytes;
         entry.next()) {
      const std::string key(entry.key());
      if (op_.plan().limit) {
        apply_limit(key, bson::unpack(entry.value()));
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
        return size <= ManyRows::kLargestPlain;
      });
      if (size > ManyRows::kLargestPlain) {
        stale.rows.resize(start);
        stale.result_keys.resize(start);
        compute_large(key, bson::unpack(entry.value()));
        continue;
      }
      stale.keys.push_back(key);
      stale.ids.emplace_back(bson::unpack(entry.value()));
      stale.ends.push_back(stale.rows.size());
      bytes += size;
    }
    return stale;
  }

  void apply_limit(const std::string& partition, bson::Value id) {
    const plan::Steps& plan = context_.plan;
    const size_t first_step = std::ranges::find(plan.steps, last_.op, &plan::Step::op) - plan.steps.begin();
    std::vector<dataflow::Failure> failures;
    for (const auto& [branch, origin, origin_id, error] :
         op_.apply_limit(partition, control::Quarantine::kMostEntries + 1)) {
      failures.push_back({first_step + branch, origin, origin_id, error, plan::binding_of(id)});
    }
    finish(partition, std::move(failures));
  }

  // Nothing is known of what depends on a failure in a server join's side, so that is tried at each refresh.
  void finish(const std::string& partition, std::vector<dataflow::Failure> failures = {}) {
    if (failures.empty() || !last_.feeds_server_join) {
      context_.note_failures_in_partition(last_.op, partition, std::move(failures));
      return op_.stale().erase(partition);
    }
    for (const dataflow::Failure& failure : failures) state_.dataflow().retry(failure);
    state_.dataflow().dirty_every_row(*last_.feeds_server_join);
    emptied_ = false;
  }

  // Returns how many partitions it dealt with, from `first` on.
  size_t compute_inline(const Stale& stale, size_t first) {
    const evaluate::Evaluation evaluation = batcher_.next([&](size_t most) -> evaluate::Batcher::Batch {
      const size_t count = std::min(most, stale.keys.size() - first);
      const auto rows =
          std::span(stale.rows).first(stale.start_of(first + count)).subspan(stale.start_of(first));
      return {count, [this, rows](bson::Value stages) {
                return context_.evaluator.over_rows(
                    bson::concatenated(bson::array_of(rows), bson::array_of(extra_rows_)), stages);
              }};
    });
    const auto partitions = std::span(stale.keys).subspan(first, evaluation.inputs);
    if (evaluation.error) {
      reject(partitions.front(), stale.ids[first], *evaluation.error);
      return 1;
    }
    std::vector<bson::Value> identities(evaluation.results.documents.size());
    std::ranges::transform(evaluation.results.documents, identities.begin(), &dataflow::Evaluated::origin_id);
    op_.collation().expect(identities);
    ResultWriter writer(op_, partitions, stale.result_keys);
    // What a stage gives for no input is its result only if the other partitions are empty too.
    if (stale.start_of(first + partitions.size()) > stale.start_of(first) || !op_.has_members()) {
      for (const dataflow::Evaluated& result : evaluation.results.documents) writer.put(result.document);
    }
    writer.finish();
    for (const std::string& partition : partitions) finish(partition);
    return partitions.size();
  }

  void compute_large(const std::string& partition, bson::Value id) {
    std::vector<std::string> member_keys;
    const ManyRows rows(context_, [&](const auto& visit) {
      member_keys.clear();
      int32_t number = 0;
      dataflow::Partitions::Members(op_).for_each(partition,
                                                  [&](std::string_view result_key, bson::Value row) {
                                                    visit(bson::with(row, plan::kOriginField, number++));
                                                    if (op_.plan().identity == Identity::member) {
                                                      member_keys.emplace_back(result_key);
                                                    }
                                                    return true;
                                                  });
      std::ranges::for_each(extra_rows_, visit);
    });
    std::optional<ResultWriter> writer;
    const auto error = rows.evaluate(op_.plan().pipeline, [&](mongo::Cursor results) {
      state_.store().commit();  // what a try before this one has put
      writer.emplace(op_, std::span(&partition, 1), member_keys);
      results.for_each([&](bson::Value result) {
        writer->put(result);
        state_.store().commit_if_large();
      });
    });
    if (error) {
      state_.store().commit();
      return reject(partition, id, *error);
    }
    writer.value().finish();
    finish(partition);
  }

  void reject(const std::string& partition, bson::Value id, const std::string& error) {
    const size_t step = &last_ - context_.plan.steps.data();
    finish(partition, {{step, partition, id, error, plan::binding_of(id), true}});
    Revision(op_, {&partition, 1}).finish();
  }

  const StepContext& context_;
  LocalState& state_;
  dataflow::Partitions& op_;
  const plan::Step& last_;
  size_t most_partitions_;
  evaluate::Batcher batcher_;
  std::vector<bson::Owned> extra_rows_;
  bool emptied_ = true;
};

}  // namespace

void recompute(const StepContext& context, const plan::Step& last) {
  if (!context.state.dataflow().partitions(last.op).stale().empty()) Recomputation(context, last).run();
}

}  // namespace viewtide::strategy
