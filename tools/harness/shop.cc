#include "harness/shop.h"

#include <fmt/core.h>

#include <span>

#include "bson/builder.h"

namespace viewtide::harness {

using bson::array;
using bson::doc;

constexpr Date kOpening{Duration(1'704'067'200'000)};

Shop::Shop(const Database& database, int orders, uint64_t seed)
    : database_(database), random_(seed), customers_(std::max(1, orders / 10)) {
  constexpr size_t kPerInsert = 10'000;
  bson::ArrayBuilder batch;
  for (int i = 1; i <= orders; ++i) {
    batch.add(new_order());
    if (batch.count() == kPerInsert || i == orders) database.insert("orders", batch.finish());
  }
}

Date Shop::stamp() { return kOpening + std::chrono::seconds(++writes_); }

bson::Owned Shop::region() { return fmt::format("region-{:02}", below(20)); }

bson::Owned Shop::status() { return below(100) < 80 ? "paid" : "open"; }

bson::Owned Shop::new_order() {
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
              {"updated_at", stamp()},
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

int Shop::take_one() {
  std::swap(live_.back(), live_[below(static_cast<int>(live_.size()))]);
  const int id = live_.back();
  live_.pop_back();
  return id;
}

void Shop::note_customers(const std::vector<int>& orders, Churn& churn) const {
  const bson::Owned paid = doc({{"_id", doc("$in", bson::array_of(orders))}, {"status", "paid"}});
  for (const bson::Owned& order :
       database_.aggregate("orders", array({doc("$match", paid), doc("$project", doc("customer", 1))}))) {
    churn.customers.emplace_back(order["customer"]);
  }
}

Shop::Churn Shop::churn(int changes) {
  const int deletes = changes * 15 / 100;
  const int inserts = deletes;
  std::vector<int> ids(changes - inserts);
  for (int& id : ids) id = take_one();
  Churn churn;
  note_customers(ids, churn);

  const auto deleted = std::span(ids).first(deletes);
  bson::ArrayBuilder tombstones;
  for (const int id : deleted) tombstones.add(doc({{"order", id}, {"at", stamp()}}));
  database_.remove("orders", doc("_id", doc("$in", bson::array_of(deleted))));
  database_.insert("gone", tombstones.finish());

  bson::ArrayBuilder writes;
  for (const int id : std::span(ids).subspan(deletes)) {
    writes.add(doc({{"q", doc("_id", live_.emplace_back(id))},
                    {"u", doc("$set", bson::with(edit(), "updated_at", stamp()))}}));
  }
  database_.client().run_unconfirmed(database_.name(),
                                     doc({{"update", "orders"}, {"updates", writes.finish()}}));

  for (int i = 0; i < inserts; ++i) {
    ids.push_back(next_id_);
    writes.add(new_order());
  }
  database_.client().run_durably(database_.name(),
                                 doc({{"insert", "orders"}, {"documents", writes.finish()}}));
  note_customers(ids, churn);
  return churn;
}

}  // namespace viewtide::harness
