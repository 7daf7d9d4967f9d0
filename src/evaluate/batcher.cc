#include "evaluate/batcher.h"

#include <algorithm>

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "evaluate/evaluator.h"

namespace viewtide::evaluate {
namespace {

constexpr size_t kAimedBytes = size_t{6} << 20U;
constexpr size_t kMostBytes = size_t{32} << 20U;
constexpr size_t kGrowth = 8;
// Keeps progress visible, and a batch far inside the life of a snapshot.
constexpr double kAimedSeconds = 2;

// Adds to `bytes`, and stops early once that is past the bound, unless there is only one input.
void read_results(mongo::Cursor cursor, Evaluation& evaluation, std::vector<dataflow::Evaluated>& into,
                  size_t& bytes) {
  do {
    const bson::Value reply = evaluation.replies.emplace_back(cursor.batch());
    bytes += reply.bytes().size();
    if (bytes > kMostBytes && evaluation.inputs > 1) return;
    for (const auto& [index, document] : reply) {
      into.push_back({bson::ordered_key(document.first()), document.first(), document});
    }
  } while (cursor.fetch());
  if (!std::ranges::is_sorted(into, {}, &dataflow::Evaluated::origin)) {
    std::ranges::stable_sort(into, {}, &dataflow::Evaluated::origin);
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

Evaluation Batcher::next(const Take& take) {
  std::optional<int> failed_alone;  // the code with which the next input has
  while (true) {
    const Batch batch = take(suspects_ > 0 ? std::min(size_, (suspects_ + 1) / 2) : size_);
    try {
      if (auto evaluation = evaluate(batch, stages_)) return std::move(*evaluation);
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
      take(0).run(stages_);
    }
  }
}

std::optional<Evaluation> Batcher::evaluate(const Batch& batch, bson::Value stages) {
  const Stopwatch watch;
  Evaluation evaluation{.inputs = batch.inputs};
  size_t bytes = 0;
  read_results(batch.run(stages), evaluation, evaluation.results.documents, bytes);
  for (const bson::Owned& probe : probes_) {
    read_results(batch.run(probe), evaluation, evaluation.results.probes, bytes);
  }
  if (bytes > kMostBytes && batch.inputs > 1) return std::nullopt;
  note_success(batch.inputs,
               std::max(static_cast<double>(bytes) / static_cast<double>(memory_share(kAimedBytes)),
                        watch.seconds() / kAimedSeconds));
  return evaluation;
}

// Where the input's rows can still be given their place before a $limit, they carry the failure there.
Evaluation Batcher::blame(const Batch& batch, const mongo::Error& error) {
  suspects_ = 0;
  try {
    if (sort_position_.present()) {
      Evaluation placed = evaluate(batch, sort_position_).value();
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
  for (const bson::Owned& probe : probes_) {
    try {
      size_t bytes = 0;
      read_results(batch.run(probe), failed, failed.results.probes, bytes);
    } catch (const mongo::Error& also) {
      if (also.fault() != mongo::Fault::rejected) throw;
    }
  }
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
