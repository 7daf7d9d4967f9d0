#include "refresh/propagation.h"

#include "base/pause_point.h"
#include "bson/builder.h"
#include "refresh/batcher.h"

namespace viewtide::refresh {
namespace {

using bson::doc;

constexpr size_t kMostKeys = 20'000;
constexpr size_t kMostBytes = size_t{4} << 20U;

// Changed keys of one operator, with the rows that are now under each.
struct Changed {
  std::vector<std::string> keys;
  std::vector<bson::Owned> ids;
  std::vector<std::vector<bson::Owned>> rows;
};

class StepRunner {
 public:
  StepRunner(mongo::Client& client, const config::View& view, const plan::Plan& plan,
             delta::Dataflow& dataflow, publish::Quarantine& quarantine, size_t step)
      : client_(client),
        view_(view),
        plan_(plan),
        dataflow_(dataflow),
        quarantine_(quarantine),
        step_(step),
        queue_(dataflow.changed(step - 1)),
        unseen_(!dataflow.ledger(step).valid()),
        most_keys_(std::min(kMostKeys, view.batch_size)),
        batcher_(most_keys_, most_keys_) {}

  void run() {
    std::string after;
    for (Changed changed = take(after); !changed.keys.empty(); changed = take(after)) {
      for (size_t done = 0; done < changed.keys.size();) done += pass_on(changed, done);
      after = changed.keys.back();
    }
    if (after.empty()) return;
    if (emptied_) queue_.start_next_round();
    commit();
  }

 private:
  void commit() {
    dataflow_.commit();
    uncommitted_ = 0;
    pause_point("propagated");
  }

  Changed take(std::string_view after) {
    Changed changed;
    size_t bytes = 0;
    for (state::Scan entry = queue_.scan(after);
         entry.valid() && changed.keys.size() < most_keys_ && bytes < kMostBytes; entry.next()) {
      changed.keys.emplace_back(entry.key());
      changed.ids.emplace_back(bson::unpack(entry.value()));
      bytes += entry.key().size();
      for (const bson::Owned& row : changed.rows.emplace_back(dataflow_.inner(step_ - 1).rows(entry.key()))) {
        bytes += row.bytes().size();
      }
    }
    return changed;
  }

  // Returns how many keys it dealt with, from `first` on.
  size_t pass_on(const Changed& changed, size_t first) {
    const bool has_stages = plan_.steps[step_].pipeline.present();
    const Evaluation evaluation = has_stages ? evaluate(changed, first) : wrap(changed, first);
    if (evaluation.error) {
      quarantine_.add({publish::Rejection::Kind::group, changed.ids[first], *evaluation.error});
    }
    emptied_ = emptied_ && !evaluation.error;
    const auto keys = std::span(changed.keys).subspan(first, evaluation.inputs);
    unseen_ ? dataflow_.apply_unseen(step_, evaluation.documents)
            : dataflow_.apply(step_, keys, dataflow_.read_ledger(step_, keys), evaluation.documents);
    for (const std::string& key : keys.first(evaluation.error ? 0 : keys.size())) queue_.erase(key);
    uncommitted_ += keys.size();
    if (dataflow_.is_full() || uncommitted_ >= view_.batch_size) commit();
    return evaluation.inputs;
  }

  // Rows travel with their key's index as the origin, since a key may be large.
  Evaluation evaluate(const Changed& changed, size_t first) {
    const auto prepare = [&](size_t most) {
      const size_t count = std::min(most, changed.keys.size() - first);
      bson::ArrayBuilder rows;
      for (size_t i = first; i < first + count; ++i) {
        for (const bson::Owned& row : changed.rows[i]) {
          rows.add(bson::with(row, plan::kOriginField, static_cast<int32_t>(i)));
        }
      }
      bson::ArrayBuilder pipeline;
      pipeline.add(doc("$documents", bson::literal(rows.finish()))).add_all(plan_.steps[step_].pipeline);
      return Batcher::Query{count, mongo::aggregate_command({}, pipeline.finish(), plan_.options)};
    };
    Evaluation evaluation = batcher_.next(
        prepare, [&](bson::Value command) { return mongo::Cursor(client_, view_.source.database, command); });
    for (delta::Evaluated& evaluated : evaluation.documents) {
      const auto index = static_cast<size_t>(evaluated.origin_id.as_int64());
      evaluated.origin = changed.keys.at(index);
      evaluated.origin_id = changed.ids.at(index);
    }
    return evaluation;
  }

  // With no stage between two operators, the server has nothing to do.
  static Evaluation wrap(const Changed& changed, size_t first) {
    Evaluation evaluation{.inputs = changed.keys.size() - first};
    for (size_t i = first; i < changed.keys.size(); ++i) {
      for (const bson::Owned& row : changed.rows[i]) {
        evaluation.documents.push_back(
            {changed.keys[i], changed.ids[i], evaluation.replies.emplace_back(doc("row", row))});
      }
    }
    return evaluation;
  }

  mongo::Client& client_;
  const config::View& view_;
  const plan::Plan& plan_;
  delta::Dataflow& dataflow_;
  publish::Quarantine& quarantine_;
  size_t step_;
  state::Queue& queue_;
  bool unseen_;  // as in a build; a key comes up once in a run
  size_t most_keys_;
  Batcher batcher_;
  size_t uncommitted_ = 0;
  bool emptied_ = true;
};

}  // namespace

void propagate(mongo::Client& client, const config::View& view, const plan::Plan& plan,
               delta::Dataflow& dataflow, publish::Quarantine& quarantine) {
  for (size_t step = 1; step < plan.steps.size(); ++step) {
    StepRunner(client, view, plan, dataflow, quarantine, step).run();
  }
}

}  // namespace viewtide::refresh
