#pragma once

#include "bson/collation.h"
#include "dataflow/probed.h"
#include "plan/delta/steps.h"
#include "state/store.h"

namespace viewtide::dataflow {

// One value that depends on the clock, and an ordered index of the boundaries that rows have on it.
// Rule: when the value moves, in either direction, the origins with a boundary on the way are dirty, ends
// included. Cost: one write per boundary that a change moves; one seek per move, and one write per dirtied
// origin.
class Clock final : public Probed {
 public:
  // `plan` and `store` must outlive this object.
  Clock(const plan::Clock& plan, bson::Collation collation, state::Store& store, size_t number);

  std::set<std::string> keys_probed_by(bson::Value probe) const override;
  void add_prober(std::string_view key, size_t step, std::string_view origin, bson::Value origin_id) override;
  void remove_prober(std::string_view key, size_t step, std::string_view origin) override;

  // All go by what has been committed. Null is no boundary, so the value cannot be followed to or from that.
  bool can_move_to(bson::Value value) const;
  bool has_boundary_before(bson::Value value) const { return boundaries_before(value).first_is_within(); }
  void move_to(bson::Value value, const Dirty& dirty);

 private:
  struct Range {
    state::Scan scan;
    std::string end;

    bool first_is_within() const { return scan.valid() && scan.key() < end; }
  };

  Range boundaries_before(bson::Value value) const;
  bson::Owned current() const;

  const plan::Clock& plan_;
  bson::Collation collation_;
  state::Store& store_;
  std::string boundaries_;
  std::string value_;
};

}  // namespace viewtide::dataflow
