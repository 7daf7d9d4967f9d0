#include "strategy/delta/propagation.h"

#include <algorithm>
#include <future>
#include <utility>

#include "base/pause_point.h"
#include "base/progress.h"
#include "dataflow/join_keys.h"
#include "evaluate/batcher.h"

namespace viewtide::strategy {
namespace {

using bson::doc;

constexpr size_t kRowBytesAtOnce = size_t{4} << 20U;

// Changed keys of one operator, with the row that is now under each, or a missing value.
struct Changed {
  std::vector<std::string> keys;
  std::vector<bson::Owned> ids;
  std::vector<bson::Owned> rows;
  size_t bytes_at(size_t index) const { return rows[index].bytes().size(); }
  // A Join gives this for a row that meets a failure in its other side.
  bson::Value error_at(size_t index) const { return rows[index][plan::kOriginField]; }
};

class StepRunner {
 public:
  StepRunner(const StepContext& context, const Pass& pass, size_t number)
      : pass_(pass),
        context_(context),
        dataflow_(context.state.dataflow()),
        number_(number),
        step_(context.plan.steps.at(number)),
        queue_(dataflow_.dirty(number)),
        unseen_(dataflow_.has_seen_nothing(number)),
        most_keys_(std::min(detect::kMostChanges, context_.view.batch_size)),
        batcher_(step_, most_keys_, most_keys_) {}

  void run() {
    Progress progress(context_.view.name + ": passing on", "rows", 0);
    for (state::Scan entry = queue_.scan(); entry.valid() && pass_.is_current();) {
      context_.checkpointer.permit().check();
      const Changed changed = take(entry);
      // The ledger is read while the server evaluates, unless that takes less than starting a thread.
      constexpr size_t kWorthAThread = 100;
      const Ledger ledger =
          std::async(changed.keys.size() < kWorthAThread ? std::launch::deferred : std::launch::async, [&] {
            return unseen_ ? std::vector<std::string>() : dataflow_.read_ledger(number_, changed.keys);
          });
      for (size_t done = 0; done < changed.keys.size() && pass_.is_current();) {
        done += pass_on(changed, ledger, done);
      }
      progress.advance(static_cast<int64_t>(changed.keys.size()));
    }
    if (to_erase_through_) commit();
    if (pass_.is_current()) queue_.start_next_round();
    dataflow_.inner(step_.upstream).finish_reading();
    commit();
  }

 private:
  using Ledger = std::shared_future<std::vector<dataflow::Dataflow::LedgerEntry>>;

  // A key that a crash leaves in the queue is passed on again, which changes nothing.
  void commit() {
    dataflow_.commit();
    uncommitted_ = 0;
    pause_point("propagated");
    if (const auto key = std::exchange(to_erase_through_, {})) queue_.erase_through(*key);
  }

  Changed take(state::Scan& entry) {
    Changed changed;
    const auto row_of = dataflow_.inner(step_.upstream).rows();
    for (size_t bytes = 0; entry.valid() && changed.keys.size() < most_keys_ && bytes < kRowBytesAtOnce;
         entry.next()) {
      changed.keys.emplace_back(entry.key());
      changed.ids.emplace_back(bson::unpack(entry.value()));
      changed.rows.push_back(row_of(entry.key()));
      bytes += entry.key().size() + changed.bytes_at(changed.keys.size() - 1);
    }
    return changed;
  }

  // Returns how many keys it dealt with, from `first` on.
  size_t pass_on(const Changed& changed, const Ledger& ledger, size_t first) {
    const evaluate::Evaluation evaluation = evaluate(changed, first);
    ledger.wait();
    if (!pass_.can_use_reading_of(step_)) return 0;
    const auto keys = std::span(changed.keys).subspan(first, evaluation.inputs);
    if (evaluation.error) {
      context_.note_failure({number_, keys.front(), changed.ids[first], *evaluation.error,
                             plan::binding_of(changed.rows[first])},
                            evaluation.is_too_large);
    } else {
      dataflow_.failures().clear(number_, keys);
    }
    unseen_ ? dataflow_.apply_unseen(number_, evaluation.results)
            : dataflow_.apply(number_, keys, std::span(ledger.get()).subspan(first), evaluation.results);
    uncommitted_ += keys.size();
    if (uncommitted_ > state::Queue::kMostErasedSingly) {
      to_erase_through_ = keys.back();
    } else {
      for (const std::string& key : keys) queue_.erase(key);
    }
    if (dataflow_.is_full() || uncommitted_ >= context_.view.batch_size) commit();
    return evaluation.inputs;
  }

  evaluate::Evaluation evaluate(const Changed& changed, size_t first) {
    const bool follows_join =
        std::holds_alternative<plan::Join>(context_.plan.operators[step_.upstream].kind);
    size_t end = first;
    while (end < changed.keys.size() && !(follows_join && changed.error_at(end).present())) ++end;
    if (end == first) return {.inputs = 1, .error = std::string(changed.error_at(first).as_string())};
    if (!step_.pipeline.present()) return wrap(changed, first, end);
    if (changed.bytes_at(first) <= dataflow::kLargestRow - kRowBytesAtOnce / 16) {
      return on_server(changed, first, end);
    }
    if (follows_join) throw dataflow::NeedsServerJoins("a row with its matches takes about 16 MiB or more");
    return {
        .inputs = 1,
        .error =
            R"(its row is too large to pass on to the next stage, at about 16 MiB or more. Keep fewer values, as $firstN and $topN do, or set strategy = "full")",
        .is_too_large = true};
  }

  // Rows travel with their key's index as the origin, since a key may be large.
  evaluate::Evaluation on_server(const Changed& changed, size_t first, size_t last) {
    using Joins = evaluate::Evaluator::Joins;
    const Joins joins = step_.probes.empty() ? Joins::none : Joins::some;
    const auto take = [&](size_t most) -> evaluate::Batcher::Batch {
      bson::ArrayBuilder rows;
      size_t end = first;
      for (; end < last && end - first < most && (end == first || changed.bytes_at(end) < kRowBytesAtOnce);
           ++end) {
        if (const bson::Owned& row = changed.rows[end]; row.present()) {
          rows.add(bson::with(row, plan::kOriginField, static_cast<int32_t>(end)));
        }
      }
      return {end - first, [&, all = rows.finish()](bson::Value stages) {
                return context_.evaluator.over_rows(all, stages, joins);
              }};
    };
    evaluate::Evaluation evaluation =
        context_.evaluator.point().despite_expiry([&] { return batcher_.next(take); });
    for (auto* results : {&evaluation.results.documents, &evaluation.results.probes}) {
      for (dataflow::Evaluated& evaluated : *results) {
        const auto index = static_cast<size_t>(evaluated.origin_id.as_int64());
        evaluated.origin = changed.keys.at(index);
        evaluated.origin_id = changed.ids.at(index);
      }
    }
    return evaluation;
  }

  // With no stage between two operators, the server has nothing to do.
  static evaluate::Evaluation wrap(const Changed& changed, size_t first, size_t last) {
    evaluate::Evaluation evaluation{.inputs = last - first};
    for (size_t i = first; i < last; ++i) {
      if (const bson::Owned& row = changed.rows[i]; row.present()) {
        evaluation.results.documents.push_back(
            {changed.keys[i], changed.ids[i], evaluation.replies.emplace_back(doc("row", row))});
      }
    }
    return evaluation;
  }

  const Pass& pass_;
  const StepContext& context_;
  dataflow::Dataflow& dataflow_;
  size_t number_;
  const plan::Step& step_;
  state::Queue& queue_;
  bool unseen_;  // as in a build; a key comes up once in a run
  size_t most_keys_;
  evaluate::Batcher batcher_;
  size_t uncommitted_ = 0;
  std::optional<std::string> to_erase_through_;
};

}  // namespace

void propagate(const StepContext& context, const Pass& pass, size_t step) {
  if (!context.state.dataflow().dirty(step).empty()) StepRunner(context, pass, step).run();
}

}  // namespace viewtide::strategy
