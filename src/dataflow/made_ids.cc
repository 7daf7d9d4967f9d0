#include "dataflow/made_ids.h"

#include "base/hash.h"
#include "dataflow/row_key.h"
#include "state/layout.h"

namespace viewtide::dataflow {

using state::Table;

MadeIds::MadeIds(state::Store& store)
    : store_(store), swapped_(state::prefix(Table::swapped)), has_swaps_(store.scan({swapped_}).valid()) {}

bson::Owned MadeIds::at(std::string_view place) const {
  bson::Owned id = made_id(place);
  const auto other = has_swaps_ ? store_.get({swapped_, id.bytes()}) : std::nullopt;
  return other ? bson::Owned(bson::Type::object_id, *other) : id;
}

void MadeIds::clear_pairing() {
  store_.commit();
  for (const Table table : {Table::stray, Table::unkeyed, Table::observed}) {
    if (store_.scan({state::prefix(table)}).valid()) store_.commit_erasing(state::prefix(table));
  }
}

void MadeIds::offer(std::string_view content, bson::Value id) {
  if (!id.is(bson::Type::object_id) || (has_swaps_ && store_.get({swapped_, id.bytes()}))) return;
  store_.batch().put({state::prefix(Table::stray), content, id.bytes()}, "");
}

void MadeIds::seek(std::string_view content, std::string_view place) {
  store_.batch().put({state::prefix(Table::unkeyed), content, place}, "");
}

void MadeIds::pair_up(const std::function<void(std::string_view, bson::Value, bson::Value)>& move) {
  store_.commit();
  state::Scan offered = store_.scan({state::prefix(Table::stray)});
  for (state::Scan sought = store_.scan({state::prefix(Table::unkeyed)}); sought.valid() && offered.valid();
       sought.next()) {
    const std::string_view content = sought.key().substr(0, kDigestBytes);
    offered.skip_to(content);
    if (!offered.valid() || !offered.key().starts_with(content)) continue;
    const std::string_view place = sought.key().substr(kDigestBytes);
    const bson::Owned made = made_id(place);
    const bson::Value inherited(bson::Type::object_id, offered.key().substr(kDigestBytes));
    store_.batch().put({swapped_, made.bytes()}, inherited.bytes());
    store_.batch().put({swapped_, inherited.bytes()}, made.bytes());
    has_swaps_ = true;
    move(place, made, inherited);
    store_.commit_if_large();
    offered.next();
  }
  store_.commit();
}

}  // namespace viewtide::dataflow
