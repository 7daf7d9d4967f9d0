#include "evaluate/batcher.h"

#include <algorithm>

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "evaluate/evaluator.h"
#include "plan/rewrite/side_by_side.h"

namespace viewtide::evaluate {
namespace {

constexpr size_t kAimedBytes = size_t{6} << 20U;
constexpr size_t kMostBytes = size_t{32} << 20U;
constexpr size_t kGrowth = 8;
// Keeps progress visible, and a batch far inside the life of a snapshot.
constexpr double kAimedSeconds = 2;

size_t bytes_of(const Evaluation& evaluation) {
  size_t bytes = 0;
  for (const bson::Owned& reply : evaluation.replies) bytes += reply.bytes().size();
  return bytes;
}

bool has_too_much(const Evaluation& evaluation) {
  return evaluation.inputs > 1 && bytes_of(evaluation) > kMostBytes;
}

// Visits each result, which `evaluation` holds on to. Stops early once that is too large.
void read_results(const Batcher::Batch& batch, const Projection& query, Evaluation& evaluation,
                  const auto& visit) {
  mongo::Cursor cursor = batch.run(query.pipeline());
  do {
    const bson::Value reply = evaluation.replies.emplace_back(query.results(cursor.batch()));
    if (has_too_much(evaluation)) return;
    for (const bson::Field& result : reply) visit(result.value);
  } while (cursor.fetch());
}

void add_result(std::vector<dataflow::Evaluated>& results, bson::Value document) {
  const bson::Value id = document.first();
  results.push_back({bson::ordered_key(id), id, document});
}

void read_results_into(std::vector<dataflow::Evaluated>& results, const Batcher::Batch& batch,
                       const Projection& query, Evaluation& evaluation) {
  read_results(batch, query, evaluation, [&](bson::Value document) { add_result(results, document); });
}

void sort_by_origin(dataflow::Results& results) {
  for (auto* some : {&results.documents, &results.probes}) {
    if (std::ranges::is_sorted(*some, {}, &dataflow::Evaluated::origin)) continue;
    std::ranges::stable_sort(*some, {}, &dataflow::Evaluated::origin);
  }
}

}  // namespace

std::span<const bson::Value> first_few(std::span<const bson::Value> values, size_t most) {
  constexpr size_t kCommandBytes = size_t{4} << 20U;
  size_t count = 0;
  for (size_t bytes = 0; count < std::min(most, values.size()); ++count) {
    bytes += values[count].bytes().size();
    if (count > 0 && bytes > kCommandBytes) break;
  }
  return values.first(count);
}

Batcher::Batcher(const plan::Step& step, size_t first_size, size_t largest_size)
    : Batcher(step.pipeline, first_size, largest_size) {
  sort_position_ = step.sort_position;
  if (step.probes.empty()) return;
  std::vector<bson::Value> pipelines{step.pipeline};
  for (const bson::Owned& probe : step.probes) probes_.emplace_back(pipelines.emplace_back(probe));
  if (const bson::Owned together = plan::side_by_side(pipelines); together.present()) {
    at_once_.emplace(together);
  }
}

Evaluation Batcher::next(const Take& take) {
  std::optional<int> failed_alone;  // the code with which the next input has
  while (true) {
    const Batch batch = take(suspects_ > 0 ? std::min(size_, (suspects_ + 1) / 2) : size_);
    try {
      if (auto evaluation = evaluate(batch)) return std::move(*evaluation);
      size_ = std::max<size_t>(1, batch.inputs / kGrowth);
    } catch (const TooManyDocuments&) {
      shrink_for_good(batch.inputs);
    } catch (const mongo::Error& error) {
      if (error.fault() == mongo::Fault::read_expired) size_ = std::max<size_t>(1, size_ / 2);
      if (error.fault() != mongo::Fault::rejected || batch.inputs == 0) throw;
      suspects_ = batch.inputs;
      if (batch.inputs > 1) continue;
      if (failed_alone == error.code()) return blame(batch, error);
      if (failed_alone) throw;
      // Any trouble of the server's may have a code that we do not know. One that spans both tries of the
      // input also fails the query between them, which has none.
      failed_alone = error.code();
      take(0).run(stages_.pipeline());
    }
  }
}

// Only the queries as they were planned can tell whether a failure is real.
std::optional<Evaluation> Batcher::evaluate(const Batch& batch) {
  try {
    if (at_once_ && suspects_ == 0) return evaluate_at_once(batch);
  } catch (const mongo::Error& error) {
    if (error.fault() != mongo::Fault::rejected) throw;
  }
  return evaluate_apart(batch, stages_);
}

std::optional<Evaluation> Batcher::evaluate_apart(const Batch& batch, const Projection& stages) {
  const Stopwatch watch;
  Evaluation evaluation{.inputs = batch.inputs};
  read_results_into(evaluation.results.documents, batch, stages, evaluation);
  for (const Projection& probe : probes_) {
    read_results_into(evaluation.results.probes, batch, probe, evaluation);
  }
  return unless_too_large(std::move(evaluation), watch);
}

std::optional<Evaluation> Batcher::evaluate_at_once(const Batch& batch) {
  const Stopwatch watch;
  Evaluation evaluation{.inputs = batch.inputs};
  read_results(batch, at_once_.value(), evaluation, [&](bson::Value results) {
    for (const auto& [number, document] : results) {
      add_result(number == "0" ? evaluation.results.documents : evaluation.results.probes, document);
    }
  });
  return unless_too_large(std::move(evaluation), watch);
}

std::optional<Evaluation> Batcher::unless_too_large(Evaluation evaluation, const Stopwatch& watch) {
  if (has_too_much(evaluation)) return std::nullopt;
  note_success(evaluation.inputs, std::max(static_cast<double>(bytes_of(evaluation)) /
                                               static_cast<double>(memory_share(kAimedBytes)),
                                           watch.seconds() / kAimedSeconds));
  sort_by_origin(evaluation.results);
  return evaluation;
}

// Where the input's rows can still be given their place before a $limit, they carry the failure there.
Evaluation Batcher::blame(const Batch& batch, const mongo::Error& error) {
  suspects_ = 0;
  try {
    if (sort_position_.present()) {
      Evaluation placed = evaluate_apart(batch, Projection(sort_position_)).value();
      for (dataflow::Evaluated& evaluated : placed.results.documents) {
        evaluated.document =
            placed.replies.emplace_back(bson::with(evaluated.document, "failure", error.what()));
      }
      return placed;
    }
  } catch (const mongo::Error& also) {
    if (also.fault() != mongo::Fault::rejected) throw;
  }
  constexpr int kDocumentTooLarge = 10334;
  Evaluation failed{.inputs = 1, .error = error.what(), .is_too_large = error.code() == kDocumentTooLarge};
  // They tell when it is worth another try. One that fails does so whatever it would have probed.
  for (const Projection& probe : probes_) {
    try {
      read_results_into(failed.results.probes, batch, probe, failed);
    } catch (const mongo::Error& also) {
      if (also.fault() != mongo::Fault::rejected) throw;
    }
  }
  sort_by_origin(failed.results);
  return failed;
}

void Batcher::shrink_for_good(size_t inputs) {
  if (inputs == 1) throw TooManyDocuments();
  size_ = largest_ = inputs / 2;
}

void Batcher::note_success(size_t inputs, double load) {
  suspects_ -= std::min(suspects_, inputs);
  const auto fitting =
      static_cast<size_t>(std::clamp(static_cast<double>(inputs) / load, 1.0, static_cast<double>(largest_)));
  if (inputs >= size_ || load > 1) size_ = std::min(fitting, size_ * kGrowth);
}

}  // namespace viewtide::evaluate
