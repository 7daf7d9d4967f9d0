#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "delta/dataflow.h"
#include "mongo/cursor.h"

namespace viewtide::refresh {

// The first values, at most `most` of them and no more than one command should carry. At least one, if `most`
// allows.
std::span<const bson::Value> first_few(std::span<const bson::Value> values, size_t most);

// What the server made of the next few inputs.
struct Evaluation {
  size_t inputs = 0;
  // Set if the pipeline fails on the batch's one input, again and again, and not without it.
  std::optional<std::string> error;
  // An origin is the ordered key of each document's _id. They point into `replies`.
  delta::Results results;
  std::vector<bson::Owned> replies;
};

// Takes a run of inputs to the server in batches. Batches grow for as long as their results stay within a
// bound in bytes. When one fails it is halved, so that the input to blame is found in a logarithmic number of
// queries.
class Batcher {
 public:
  struct Query {
    size_t inputs;
    bson::Owned command;
    std::vector<bson::Owned> probes;  // more commands over the same inputs
    bson::Owned placing;              // see plan::Step
  };
  // Makes the query for at most so many of the next inputs. It is asked for none to see whether the pipeline
  // fails by itself.
  using Prepare = std::function<Query(size_t most)>;
  using Open = std::function<mongo::Cursor(bson::Value command)>;

  Batcher(size_t first_size, size_t largest_size)
      : size_(std::min(first_size, largest_size)), largest_(largest_size) {}

  Evaluation next(const Prepare& prepare, const Open& open);

 private:
  // `load` is 1 for a batch that took just the bytes or the time that we aim at.
  void note_success(size_t inputs, double load);
  // Nothing if the results are too large.
  std::optional<Evaluation> evaluate(const Query& query, const Open& open);
  Evaluation blame(const Query& query, const std::string& error, const Open& open);

  size_t size_;
  size_t largest_;

  size_t suspects_ = 0;  // one of the next so many inputs breaks the pipeline
};

// A step's pipeline and its probes, each made into a command over the same inputs.
Batcher::Query query_for(const plan::Step& step, size_t inputs,
                         const std::function<bson::Owned(bson::Value)>& command_for);

}  // namespace viewtide::refresh
