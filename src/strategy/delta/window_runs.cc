#include "strategy/delta/window_runs.h"

#include <algorithm>
#include <future>
#include <set>

#include "base/pause_point.h"
#include "base/progress.h"
#include "evaluate/batcher.h"
#include "strategy/delta/many_rows.h"

namespace viewtide::strategy {
namespace {

using dataflow::Window;

class WindowRuns {
 public:
  WindowRuns(const StepContext& context, size_t last)
      : context_(context),
        store_(context.state.store()),
        last_(last),
        number_(context.plan.steps[last].op),
        op_(context.state.dataflow().window(number_)),
        most_runs_(std::min(detect::kMostChanges, context.view.batch_size)),
        batcher_(op_.plan().pipeline, most_runs_, most_runs_) {}

  // The queue is cleared only at the end, since a run's results depend on those before it.
  void run() {
    Progress progress(context_.view.name + ": recomputing", "partitions", 0);
    for (state::Scan entry = op_.stale().scan(); entry.valid(); progress.advance(1)) {
      Window::Work work = take_work(entry);
      while (!work.is_done() && !failed_.contains(work.partition)) {
        const Window::Run& run = waiting_.emplace_back(work.partition, work.id, op_.take_run(work)).run;
        waiting_bytes_ += run.bytes;
        if (work.resume || waiting_.size() == most_runs_ || waiting_bytes_ > kWaitingBytes) compute_waiting();
        if (work.resume) store_.commit();
      }
    }
    compute_waiting();
    for (const std::string& partition : retried_) {
      if (!failed_.contains(partition)) context_.note_failures_in_partition(number_, partition, {});
    }
    context_.state.dataflow().commit();
    op_.stale().clear();
    pause_point("recomputed");
  }

 private:
  static constexpr size_t kWaitingBytes = size_t{2} << 20U;

  struct Waiting {
    std::string partition;
    bson::Owned id;
    Window::Run run;

    size_t seeds() const { return run.has_seeds && !run.rows.empty() ? 2 : 0; }
  };

  Window::Work take_work(state::Scan& entry) {
    Window::Work work{.id = bson::unpack(entry.value())};
    work.partition = bson::ordered_key(work.id);
    // One that has failed has no results.
    if (context_.state.dataflow().failures().has_any_in_partition(number_, work.partition)) {
      retried_.push_back(work.partition);
      work.is_whole = true;
    }
    for (; entry.valid() && entry.key().starts_with(work.partition); entry.next()) {
      work.is_whole = work.is_whole || entry.key() == work.partition;
      if (!work.is_whole || work.changes.empty()) {
        work.changes.emplace_back(entry.key().substr(work.partition.size()));
      }
    }
    return work;
  }

  // Seeds are copies of the first row, so that the stage can sort them and evaluate its other outputs.
  static void for_each_row(std::span<const Waiting> runs, const std::function<void(bson::Value)>& visit) {
    int32_t number = 0;
    for (const Waiting& waiting : runs) {
      // The server refuses an array as a partition's key, and should do so here too.
      const bson::Owned run = waiting.id.is(bson::Type::array) ? waiting.id : bson::Owned(number);
      const auto give = [&](bson::Value row, const bson::Owned& seeds) {
        visit(bson::joined(row, bson::doc({{plan::kOriginField, number++},
                                           {plan::kRunField, bson::doc({{"run", run}, {"seeds", seeds}})}})));
      };
      for (size_t i = 0; i < waiting.seeds(); ++i) {
        give(waiting.run.rows.front(), waiting.run.totals.seeds().at(i));
      }
      for (const bson::Owned& row : waiting.run.rows) give(row, {});
    }
  }

  void compute_waiting() {
    for (std::span<Waiting> left = waiting_; !left.empty();) {
      context_.checkpointer.permit().check();
      // Only the last can be large.
      const size_t small = left.size() - (left.back().run.bytes > ManyRows::kLargestPlain / 2 ? 1 : 0);
      left = left.subspan(small > 0 ? compute(left.first(small)) : compute_large(left.front()));
      store_.commit_if_large();
    }
    waiting_.clear();
    waiting_bytes_ = 0;
  }

  // While the server evaluates, unless it takes less than starting a thread.
  std::future<void> read_formers(std::span<Waiting> runs) const {
    constexpr size_t kWorthAThread = 20;
    std::vector<Window::Run*> all(runs.size());
    std::ranges::transform(runs, all.begin(), [](Waiting& waiting) { return &waiting.run; });
    return std::async(runs.size() < kWorthAThread ? std::launch::deferred : std::launch::async,
                      [this, all = std::move(all)] { op_.read_formers(all); });
  }

  // These return how many runs they have dealt with.
  size_t compute(std::span<Waiting> runs) {
    auto formers = read_formers(runs);
    const evaluate::Evaluation evaluation = batcher_.next([&](size_t most) -> evaluate::Batcher::Batch {
      const size_t count = std::min(most, runs.size());
      bson::ArrayBuilder rows;
      for_each_row(runs.first(count), [&](bson::Value row) { rows.add(row); });
      return {count, [this, all = rows.finish()](bson::Value stages) {
                return context_.evaluator.over_rows(all, stages);
              }};
    });
    std::vector<bson::Value> results(evaluation.results.documents.size());
    std::ranges::transform(evaluation.results.documents, results.begin(), &dataflow::Evaluated::document);
    formers.get();
    evaluation.error ? reject(runs.front(), *evaluation.error) : put(runs.first(evaluation.inputs), results);
    return evaluation.inputs;
  }

  size_t compute_large(Waiting& waiting) {
    read_formers({&waiting, 1}).get();
    std::vector<bson::Owned> results(waiting.seeds() + waiting.run.rows.size());
    const auto error = ManyRows(context_, [&](const auto& visit) {
                         for_each_row({&waiting, 1}, visit);
                       }).evaluate(op_.plan().pipeline, [&](mongo::Cursor cursor) {
      cursor.for_each([&](bson::Value result) { results.at(result["_id"].as_int64()) = result; });
    });
    error ? reject(waiting, *error)
          : put({&waiting, 1}, std::vector<bson::Value>(results.begin(), results.end()));
    return 1;
  }

  void put(std::span<Waiting> runs, std::span<const bson::Value> results) {
    for (Waiting& waiting : runs) {
      const size_t count = waiting.run.rows.size();
      if (results.size() < waiting.seeds() + count) throw Error("the server has left out rows of a window");
      if (!failed_.contains(waiting.partition)) op_.put(waiting.run, results.subspan(waiting.seeds(), count));
      results = results.subspan(waiting.seeds() + count);
    }
  }

  void reject(const Waiting& waiting, const std::string& error) {
    context_.note_failures_in_partition(number_, waiting.partition,
                                        {{last_, waiting.partition, waiting.id, error, "", true}});
    failed_.insert(waiting.partition);
    store_.commit();
    op_.erase_results(waiting.partition);
  }

  const StepContext& context_;
  state::Store& store_;
  size_t last_;
  size_t number_;
  Window& op_;
  size_t most_runs_;
  evaluate::Batcher batcher_;
  std::vector<Waiting> waiting_;
  size_t waiting_bytes_ = 0;
  std::vector<std::string> retried_;
  std::set<std::string> failed_;
};

}  // namespace

void recompute_window(const StepContext& context, size_t last) {
  if (!context.state.dataflow().window(context.plan.steps[last].op).stale().empty()) {
    WindowRuns(context, last).run();
  }
}

}  // namespace viewtide::strategy
