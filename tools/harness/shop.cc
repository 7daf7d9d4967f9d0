#include "harness/shop.h"

#include <fmt/core.h>

#include "bson/builder.h"

namespace viewtide::harness {

using bson::array;
using bson::doc;

Shop::Shop(const Database& database, int orders, uint64_t seed)
    : database_(database), random_(seed), customers_(std::max(1, orders / 10)) {
  constexpr size_t kPerInsert = 10'000;
  bson::ArrayBuilder batch;
  for (int i = 1; i <= orders; ++i) {
    batch.add(new_order());
    if (batch.count() == kPerInsert || i == orders) database.insert("orders", batch.finish());
  }
}

bson::Owned Shop::region() { return fmt::format("region-{:02}", below(20)); }

bson::Owned Shop::status() { return below(100) < 80 ? "paid" : "open"; }

bson::Owned Shop::new_order() {
  constexpr Date kOpening{Duration(1'704'067'200'000)};
  const int id = live_.emplace_back(next_id_++);
  std::string note(120, ' ');
  for (char& letter : note) letter = static_cast<char>('a' + below(26));
  const auto item = [&] {
    return doc({{"sku", fmt::format("sku-{:04}", below(5000))}, {"quantity", 1 + below(4)}});
  };
  return doc({{"_id", id},
              {"customer", below(customers_)},
              {"region", region()},
              {"status", status()},
              {"amount", amount()},
              {"at", kOpening + std::chrono::seconds(30) * id},
              {"note", note},
              {"items", array({item(), item()})}});
}

// Most edits correct an amount; the rest move the order into or out of a view, or to another group.
bson::Owned Shop::edit() {
  const int kind = below(10);
  if (kind < 6) return doc("amount", amount());
  if (kind < 8) return doc({{"amount", amount()}, {"status", status()}});
  return doc({{"amount", amount()}, {"region", region()}, {"customer", below(customers_)}});
}

Shop::Churn Shop::churn(int changes) {
  Churn churn{.updated = changes * 70 / 100, .deleted = changes * 15 / 100};
  churn.inserted = changes - churn.updated - churn.deleted;
  bson::ArrayBuilder updates;
  bson::ArrayBuilder deleted;
  bson::ArrayBuilder inserted;
  // The chosen orders are moved to the end of the list, so that none is chosen twice.
  for (int i = 0; i < churn.updated + churn.deleted; ++i) {
    const size_t last = live_.size() - 1 - i;
    std::swap(live_[last], live_[below(static_cast<int>(last) + 1)]);
    churn.ids.push_back(live_[last]);
    if (i < churn.deleted) {
      deleted.add(live_[last]);
    } else {
      updates.add(doc({{"q", doc("_id", live_[last])}, {"u", doc("$set", edit())}}));
    }
  }
  live_.resize(live_.size() - churn.deleted);
  for (int i = 0; i < churn.inserted; ++i) {
    churn.ids.push_back(next_id_);
    inserted.add(new_order());
  }
  database_.client().run_unconfirmed(database_.name(),
                                     doc({{"update", "orders"}, {"updates", updates.finish()}}));
  database_.remove("orders", doc("_id", doc("$in", deleted.finish())));
  database_.client().run_durably(database_.name(),
                                 doc({{"insert", "orders"}, {"documents", inserted.finish()}}));
  return churn;
}

}  // namespace viewtide::harness
