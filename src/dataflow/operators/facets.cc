#include "dataflow/operators/facets.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "state/layout.h"

namespace viewtide::dataflow {
namespace {

// Rule: there is always one row, with an array of each facet's members in their order.
// Cost: one write per change, and a read of as much as the row holds.
class Facets final : public InnerOperator {
 public:
  Facets(const plan::Facets& plan, state::Store& store, size_t op, state::Queue& changed)
      : plan_(plan), store_(store), members_(state::prefix(state::Table::members, op)), changed_(changed) {}

  std::string contribution(const Member& /*member*/, bson::Value evaluated) const override {
    return digest(evaluated["row"].bytes());
  }

  void add(const Member& member, bson::Value evaluated, std::string_view /*contribution*/) override {
    store_.batch().put({prefix_of(member), member.place()}, evaluated["row"].bytes());
    note_changed();
  }

  void remove(const Member& member, std::string_view /*contribution*/) override {
    store_.batch().erase({prefix_of(member), member.place()});
    note_changed();
  }

  void start() override { note_changed(); }
  Rows rows() override {
    return [this](std::string_view /*key*/) { return row(); };
  }
  bool has_row(std::string_view /*key*/) const override { return true; }

 private:
  void note_changed() { changed_.push(bson::ordered_key(bson::kNull), bson::pack({})); }

  std::string prefix_of(const Member& member) const {
    return prefix_of(plan_.facet_of_branch.at(member.branch_number()));
  }

  std::string prefix_of(size_t facet) const {
    std::string prefix = members_;
    append_big_endian(prefix, static_cast<uint32_t>(facet));
    return prefix;
  }

  // It stops once the row is too large to be used.
  bson::Owned row() const {
    bson::DocumentBuilder row;
    for (size_t facet = 0; facet < plan_.names.size(); ++facet) {
      bson::ArrayBuilder members;
      for (state::Scan member = store_.scan({prefix_of(facet)});
           member.valid() && row.bytes() + members.bytes() <= kLargestRow; member.next()) {
        members.add(bson::Value(bson::Type::document, member.value()));
      }
      row.add(plan_.names[facet], members.finish());
    }
    return row.finish();
  }

  const plan::Facets& plan_;
  state::Store& store_;
  std::string members_;
  state::Queue& changed_;
};

}  // namespace

std::unique_ptr<InnerOperator> make_facets(const plan::Facets& plan, state::Store& store, size_t op,
                                           state::Queue& changed) {
  return std::make_unique<Facets>(plan, store, op, changed);
}

}  // namespace viewtide::dataflow
