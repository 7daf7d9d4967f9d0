#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dataflow/dataflow.h"
#include "evaluate/projection.h"
#include "mongo/cursor.h"

namespace viewtide::evaluate {

// The first values, at most `most` of them and no more than one command should carry. At least one, if `most`
// allows.
std::span<const bson::Value> first_few(std::span<const bson::Value> values, size_t most);

// What the server made of the next few inputs.
struct Evaluation {
  size_t inputs = 0;
  // Set if the pipeline fails on the batch's one input, again and again, and not without it.
  std::optional<std::string> error;
  bool is_too_large = false;  // the error is that a result does not fit into a document
  // An origin is the ordered key of each document's _id. They point into `replies`.
  dataflow::Results results;
  std::vector<bson::Owned> replies;
};

// Takes a run of inputs to the server in batches. Batches grow for as long as their results stay within a
// bound in bytes. When one fails it is halved, so that the input to blame is found in a logarithmic number of
// queries.
class Batcher {
 public:
  // The next few inputs, and how to run stages over just those.
  struct Batch {
    size_t inputs;
    std::function<mongo::Cursor(bson::Value stages)> run;
  };
  // Gives at most so many. It is asked for none to see whether the pipeline fails by itself.
  using Take = std::function<Batch(size_t most)>;

  // Of a step's pipeline, probes and sort position.
  Batcher(const plan::Step& step, size_t first_size, size_t largest_size);
  Batcher(bson::Value stages, size_t first_size, size_t largest_size)
      : stages_(stages), size_(std::min(first_size, largest_size)), largest_(largest_size) {}

  Evaluation next(const Take& take);

 private:
  // `load` is 1 for a batch that took just the bytes or the time that we aim at.
  void note_success(size_t inputs, double load);
  void shrink_for_good(size_t inputs);
  // These give nothing if the results are too large.
  std::optional<Evaluation> evaluate(const Batch& batch);
  std::optional<Evaluation> evaluate_apart(const Batch& batch, const Projection& stages);
  std::optional<Evaluation> evaluate_at_once(const Batch& batch);
  std::optional<Evaluation> unless_too_large(Evaluation evaluation, const Stopwatch& watch);
  Evaluation blame(const Batch& batch, const mongo::Error& error);

  Projection stages_;
  std::vector<Projection> probes_;
  std::optional<Projection> at_once_;  // the stages and the probes side by side, where they can be
  bson::Owned sort_position_;

  size_t size_;
  size_t largest_;

  size_t suspects_ = 0;  // one of the next so many inputs breaks the pipeline
};

}  // namespace viewtide::evaluate
