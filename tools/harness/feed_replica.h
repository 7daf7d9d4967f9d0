#pragma once

#include <map>

#include "harness/database.h"
#include "harness/process.h"

namespace viewtide::harness {

// A copy of a view that is kept by its feed alone. It reads the feed's collection as an application would,
// and shares no code with Viewtide's own reader.
class FeedReplica {
 public:
  struct Shape {
    std::string view = "v";
    std::string target = view;
    Words key{"_id"};
    Words owned;  // empty for whole rows
  };

  // Copies the view, which must not be changing.
  FeedReplica(Database database, Shape shape);

  // Applies the new entries, and returns them. Throws if one is missing, repeats, changes nothing or has the
  // wrong `before`, or if the copy then differs from the target.
  std::vector<bson::Owned> replay();

  int64_t position() const { return position_; }

 private:
  using Rows = std::map<std::string, bson::Owned>;

  Rows read_target() const;
  bson::Owned with_its_parts(const bson::Owned& entry) const;
  bson::Owned key_of(bson::Value document) const;
  bson::Owned row_of(bson::Value document) const;
  void apply(bson::Value entry);

  Database database_;
  Shape shape_;
  std::string feed_ = "_viewtide.feed." + shape_.view;
  int64_t position_;
  Rows rows_ = read_target();
};

}  // namespace viewtide::harness
