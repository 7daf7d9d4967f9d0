#pragma once

#include <string>
#include <vector>

#include "bson/builder.h"

namespace viewtide::evaluate {

// A cheaper way to the results of a pipeline that only filters, and then ends with $replaceWith. Building
// each result costs the server more than half as much as finding its document, while picking fields out of
// that is almost free. So the server gets a $project, and the results are put together here:
//
//   { $replaceWith: { _id: '$_id', key: { day: { $dayOfYear: '$at' }, region: '$region' } } }
//   { $project: { _id: 1, _v1: { $dayOfYear: '$at' }, region: 1 } }
//
// Any other pipeline goes to the server as it is.
class Projection {
 public:
  explicit Projection(bson::Value pipeline);

  // As the server gets it.
  bson::Value pipeline() const { return pipeline_; }
  // For a batch of the server's, a container of what the original pipeline would have given.
  bson::Owned results(bson::Value batch) const;

 private:
  struct Part {
    std::string name;
    std::string source;       // a field of what the server gives; or else
    std::vector<Part> parts;  // those of a document
  };
  using Fields = std::vector<std::pair<std::string, bson::Owned>>;  // of the $project

  static std::vector<Part> parts_of(bson::Value shape, Fields& fields);
  static void fill(bson::DocumentBuilder& out, const std::vector<Part>& parts, bson::Value projected);

  bson::Owned pipeline_;
  std::vector<Part> parts_;
};

}  // namespace viewtide::evaluate
