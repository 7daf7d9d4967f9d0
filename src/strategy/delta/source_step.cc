#include "strategy/delta/source_step.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "base/pause_point.h"
#include "bson/ordered_key.h"
#include "detect/sweep.h"
#include "evaluate/read_ahead.h"

namespace viewtide::strategy {
namespace {

// Reads through the second connection, at a copy of the refresh's point.
struct SecondReader {
  SecondReader(const StepContext& context, const plan::Step& step)
      : evaluator(context.evaluator.on_second_connection()),
        reader(*evaluator, context.view, context.catalog, step) {}

  // Nothing if its point has moved, since that is then no longer the refresh's.
  std::optional<evaluate::Evaluation> read_ids(std::span<const bson::Value> ids) {
    evaluate::Evaluation evaluation = reader.read_ids(ids);
    return evaluator->point().generation() == 0 ? std::optional(std::move(evaluation)) : std::nullopt;
  }

  std::unique_ptr<evaluate::Evaluator> evaluator;
  evaluate::SourceReader reader;
};

}  // namespace

using Phase = LocalCheckpoint::Phase;

SourceStep::SourceStep(const StepContext& context, size_t number, bool sweep_is_due,
                       control::Outcome& outcome)
    : context_(context),
      state_(context.state),
      outcome_(outcome),
      number_(number),
      step_(context.plan.steps.at(number)),
      reader_(context.evaluator, context.view, context.catalog, step_),

      sweep_is_due_(sweep_is_due) {}

// A scan will get to the documents ahead of it, and counts on their being absent from the ledger. Where their
// bytes do not tell which those are, the dirty documents wait until the scan has ended.
void SourceStep::mark_dirty(bson::Value id) {
  const LocalCheckpoint& checkpoint = state_.checkpoint();
  const std::string origin = bson::ordered_key(id);
  if (checkpoint.phase == Phase::scanning && checkpoint.scan_step <= number_ &&
      (checkpoint.scan_step < number_ || !checkpoint.scan_from.present() ||
       (!has_collated_ids() && origin >= bson::ordered_key(checkpoint.scan_from)))) {
    return;
  }
  state_.dataflow().dirty(number_).push(origin, bson::pack(id));
}

void SourceStep::run(const Pass& pass) {
  if (!has_collated_ids()) read_dirty(pass);
  if (pass.is_current() && is_scanning()) select_by_index() ? read_dirty(pass) : scan(pass);
  if (pass.is_current() && has_collated_ids()) read_dirty(pass);
  if (pass.is_current() && std::exchange(sweep_is_due_, false)) sweep();
}

bool SourceStep::is_scanning() const {
  return state_.checkpoint().phase == Phase::scanning && state_.checkpoint().scan_step <= number_;
}

void SourceStep::store_held() {
  for (const auto& [origin, id] : std::exchange(held_, {})) mark_dirty(id);
}

SourceStep::DirtyBatch SourceStep::take_batch(state::Scan& dirty) const {
  constexpr size_t kMostBytes = size_t{8} << 20U;
  DirtyBatch batch;
  for (size_t bytes = 0; dirty.valid() && batch.stored.size() < detect::kMostChanges && bytes < kMostBytes;
       dirty.next()) {
    bytes += dirty.key().size();
    batch.stored.emplace_hint(batch.stored.end(), dirty.key(), bson::unpack(dirty.value()));
  }
  std::map<std::string_view, bson::Value> all(batch.stored.begin(), batch.stored.end());
  all.insert(held_.begin(), held_.end());
  for (const auto& [origin, id] : all) {
    batch.origins.emplace_back(origin);
    batch.ids.push_back(id);
  }
  return batch;
}

void SourceStep::read_dirty(const Pass& pass) {
  state::Queue& queue = state_.dataflow().dirty(number_);
  state::Scan entry = queue.scan();
  const bool has_stored = entry.valid();
  if (!has_stored && held_.empty()) return;
  Progress progress(context_.view.name + ": applying", "changes", 0);
  while ((entry.valid() || !held_.empty()) && pass.is_current()) {
    const DirtyBatch batch = take_batch(entry);
    read_again(pass, batch);
    progress.advance(std::ssize(batch.ids));
    if (pass.is_current()) held_.clear();
  }
  if (!pass.is_current() || !has_stored) return;
  queue.start_next_round();
  state_.commit();
}

void SourceStep::read_again(const Pass& pass, const DirtyBatch& batch) {
  const std::span<const std::string> origins = batch.origins;
  const std::span<const bson::Value> ids = batch.ids;
  dataflow::Dataflow& dataflow = state_.dataflow();
  // The ledger is read while the server evaluates.
  const auto ledger =
      std::async(std::launch::async, [&] { return dataflow.read_ledger(number_, origins); }).share();
  // Joins are most of such a refresh, and the server gives a query one core.
  constexpr size_t kWorthSplitting = 500;
  const bool may_join = !step_.probes.empty() && !context_.plan.server_joins.empty();
  const bool split = may_join && ids.size() >= kWorthSplitting && !context_.view.max_documents_per_second;
  const size_t half = split ? ids.size() / 2 : 0;
  SecondReader second(context_, step_);
  auto second_half = split
                         ? std::async(std::launch::async, &SecondReader::read_ids, &second, ids.subspan(half))
                         : std::future<std::optional<evaluate::Evaluation>>();

  for (size_t done = 0; done < ids.size() && pass.is_current();) {
    context_.checkpointer.permit().check();
    std::optional<evaluate::Evaluation> ahead = split && done == half ? second_half.get() : std::nullopt;
    evaluate::Evaluation evaluation =
        ahead ? std::move(*ahead)
              : reader_.read_ids(ids.first(done < half ? half : ids.size()).subspan(done));
    if (!pass.can_use_reading_of(step_)) return;
    const auto read = origins.subspan(done, evaluation.inputs);
    const auto entries = std::span(ledger.get()).subspan(done);
    evaluation.error ? set_aside(evaluation, ids[done]) : dataflow.failures().clear(number_, read);
    dataflow.apply(number_, read, entries, evaluation.results);
    for (const std::string& origin : read) {
      if (batch.stored.contains(origin)) dataflow.dirty(number_).erase(origin);
    }
    outcome_.documents_read += static_cast<int64_t>(evaluation.inputs);
    commit();
    done += evaluation.inputs;
  }
}

void SourceStep::set_aside(const evaluate::Evaluation& evaluation, bson::Value id) {
  context_.note_failure({number_, bson::ordered_key(id), id, evaluation.error.value()},
                        evaluation.is_too_large);
}

bool SourceStep::select_by_index() {
  LocalCheckpoint& checkpoint = state_.checkpoint();
  if (checkpoint.scan_from.present()) return false;
  const auto ids = reader_.list_selected(context_.evaluator.estimate_count(reader_.source()));
  if (!ids) return false;
  checkpoint.scan_step = number_ + 1;
  for (const bson::Owned& id : *ids) mark_dirty(id);
  commit();
  return true;
}

// A point that moves ends the scan for this pass. Catching up at each new snapshot keeps a long scan from
// needing a long oplog.
void SourceStep::scan(const Pass& pass) {
  constexpr int64_t kWorthTwoReaders = 10'000;
  const LocalCheckpoint& checkpoint = state_.checkpoint();
  const int64_t documents = context_.evaluator.estimate_count(reader_.source());
  Progress progress(context_.view.name + ": scanning", "documents", documents, checkpoint.scanned);
  pause_point("scan_started");
  SecondReader second(context_, step_);
  // An error discards the pages that were read ahead, and tends to come again, so one reader goes on after
  // it.
  const bool is_unhurried =
      context_.view.max_documents_per_second || context_.checkpointer.permit().make_room;
  for (bool doubled = documents >= kWorthTwoReaders && !is_unhurried; is_scanning() && pass.is_current();
       doubled = false) {
    evaluate::ReadAhead pages(checkpoint.scan_from, reader_, doubled ? &second.reader : nullptr);
    while (auto page = pages.next()) {
      if (page->point_moved && !step_.probes.empty()) break;
      take_page(*page);
      progress.advance(static_cast<int64_t>(page->evaluation.inputs));
    }
  }
  if (uncommitted_ > 0) commit();
}

void SourceStep::take_page(evaluate::SourceReader::Page& page) {
  if (page.evaluation.error) {
    if (context_.quarantine.halts()) state_.commit();  // the next refresh goes on from here
    set_aside(page.evaluation, page.failing_id);
  }
  context_.checkpointer.permit().check();
  const auto count = static_cast<int64_t>(page.evaluation.inputs);

  state_.dataflow().apply_unseen(number_, page.evaluation.results);
  LocalCheckpoint& checkpoint = state_.checkpoint();
  checkpoint.scan_from = page.next;
  checkpoint.scan_step = page.next.present() ? number_ : number_ + 1;
  checkpoint.scanned = page.next.present() ? checkpoint.scanned + count : 0;
  outcome_.documents_read += count;
  uncommitted_ += page.evaluation.inputs;
  // Each commit writes every touched group again, so a scan commits rarely, but never risks much work.
  if (!page.next.present() || state_.dataflow().is_full() || uncommitted_ >= context_.view.batch_size ||
      since_commit_.elapsed() > std::chrono::seconds(5)) {
    commit();
  }
}

void SourceStep::sweep() {
  dataflow::Dataflow& dataflow = state_.dataflow();
  detect::sweep(context_.evaluator.point(), context_.view, context_.catalog.inputs[step_.input.value()],
                dataflow.ledger(number_), context_.evaluator.estimate_count(reader_.source()),
                [&](std::span<const std::string> gone) {
                  outcome_.changes += static_cast<int64_t>(gone.size());
                  dataflow.apply(number_, gone, dataflow.read_ledger(number_, gone), {});
                  commit();
                });
}

void SourceStep::commit() {
  pause_point("evaluated");
  state_.commit();
  uncommitted_ = 0;
  since_commit_ = {};
  pause_point("committed");
}

}  // namespace viewtide::strategy
