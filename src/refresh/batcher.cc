#include "refresh/batcher.h"

#include <algorithm>

#include "bson/ordered_key.h"

namespace viewtide::refresh {
namespace {

constexpr size_t kAimedBytes = size_t{12} << 20U;
constexpr size_t kMostBytes = size_t{32} << 20U;
constexpr size_t kGrowth = 8;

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

Evaluation Batcher::next(const Prepare& prepare, const Open& open) {
  while (true) {
    const Query query = prepare(suspects_ > 0 ? std::min(size_, (suspects_ + 1) / 2) : size_);
    Evaluation evaluation{.inputs = query.inputs};
    try {
      mongo::Cursor cursor = open(query.command);
      const size_t bytes = read_results(cursor, evaluation);
      if (bytes <= kMostBytes || query.inputs <= 1) {
        note_success(query.inputs, bytes);
        return evaluation;
      }
      size_ = std::max<size_t>(1, query.inputs / kGrowth);
    } catch (const mongo::Error& error) {
      if (error.fault() != mongo::Fault::rejected || query.inputs == 0) throw;
      suspects_ = query.inputs;
      if (query.inputs > 1) continue;
      open(prepare(0).command);
      suspects_ = 0;
      return {.inputs = 1, .error = error.what()};
    }
  }
}

void Batcher::note_success(size_t inputs, size_t bytes) {
  suspects_ -= std::min(suspects_, inputs);
  const size_t fitting = std::max<size_t>(1, inputs * kAimedBytes / std::max<size_t>(bytes, 1));
  if (inputs >= size_ || fitting < size_) size_ = std::min({fitting, size_ * kGrowth, largest_});
}

}  // namespace viewtide::refresh
