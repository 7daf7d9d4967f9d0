#include "refresh/batcher.h"

#include <algorithm>

#include "bson/ordered_key.h"

namespace viewtide::refresh {
namespace {

constexpr size_t kAimedBytes = size_t{12} << 20U;
constexpr size_t kMostBytes = size_t{32} << 20U;
constexpr size_t kGrowth = 8;
// Keeps progress visible, and a batch far inside the life of a snapshot.
constexpr double kAimedSeconds = 2;

// Returns the size of the results. Stops early once that is past the bound, unless there is only one input.
size_t read_results(mongo::Cursor& cursor, Evaluation& evaluation) {
  size_t bytes = 0;
  do {
    bytes += evaluation.replies.emplace_back(cursor.batch()).bytes().size();
    if (bytes > kMostBytes && evaluation.inputs > 1) return bytes;
  } while (cursor.fetch());
  for (const bson::Owned& reply : evaluation.replies) {
    for (const auto& [index, document] : reply) {
      const bson::Value origin = document.first();
      evaluation.documents.push_back({bson::ordered_key(origin), origin, document});
    }
  }
  if (!std::ranges::is_sorted(evaluation.documents, {}, &delta::Evaluated::origin)) {
    std::ranges::stable_sort(evaluation.documents, {}, &delta::Evaluated::origin);
  }
  return bytes;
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

Evaluation Batcher::next(const Prepare& prepare, const Open& open) {
  while (true) {
    const Query query = prepare(suspects_ > 0 ? std::min(size_, (suspects_ + 1) / 2) : size_);
    Evaluation evaluation{.inputs = query.inputs};
    try {
      const Stopwatch watch;
      mongo::Cursor cursor = open(query.command);
      const size_t bytes = read_results(cursor, evaluation);
      if (bytes <= kMostBytes || query.inputs <= 1) {
        note_success(query.inputs,
                     std::max(static_cast<double>(bytes) / kAimedBytes, watch.seconds() / kAimedSeconds));
        return evaluation;
      }
      size_ = std::max<size_t>(1, query.inputs / kGrowth);
    } catch (const mongo::Error& error) {
      if (error.fault() == mongo::Fault::read_expired) size_ = std::max<size_t>(1, size_ / 2);
      if (error.fault() != mongo::Fault::rejected || query.inputs == 0) throw;
      suspects_ = query.inputs;
      if (query.inputs > 1) continue;
      if (!sound_) open(prepare(0).command);
      sound_ = true;
      suspects_ = 0;
      return {.inputs = 1, .error = error.what()};
    }
  }
}

void Batcher::note_success(size_t inputs, double load) {
  suspects_ -= std::min(suspects_, inputs);
  const auto fitting =
      static_cast<size_t>(std::clamp(static_cast<double>(inputs) / load, 1.0, static_cast<double>(largest_)));
  if (inputs >= size_ || load > 1) size_ = std::min(fitting, size_ * kGrowth);
}

}  // namespace viewtide::refresh
