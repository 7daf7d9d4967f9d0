#include "harness/shop.h"

#include <fmt/core.h>

#include <array>
#include <span>

#include "bson/builder.h"

namespace viewtide::harness {

using bson::array;
using bson::doc;

constexpr size_t kPerInsert = 10'000;
constexpr int kTiers = 7;
constexpr Date kOpening{Duration(1'704'067'200'000)};

Shop::Shop(const Database& database, int orders, uint64_t seed, Names names)
    : database_(database), random_(seed), customers_(std::max(1, orders / 10)), names_(names) {
  bson::ArrayBuilder batch;
  for (int i = 1; i <= orders; ++i) {
    batch.add(new_order());
    if (batch.count() == kPerInsert || i == orders) database.insert("orders", batch.finish());
  }
}

Date Shop::stamp() { return kOpening + std::chrono::seconds(++writes_); }

bson::Owned Shop::region() { return fmt::format("region-{:02}", below(20)); }

bson::Owned Shop::status() { return below(100) < 80 ? "paid" : "open"; }

Date Shop::time_of(int id) { return kOpening + std::chrono::seconds(30) * id; }

bson::Owned Shop::name_of(int customer) {
  if (names_ == Names::none) return {};
  return fmt::format("{}-{}", std::array{"customer", "Customer", "CUSTOMER"}.at(below(3)), customer);
}

bson::Owned Shop::new_order() {
  const int id = live_.emplace_back(next_id_++);
  std::string note(120, ' ');
  for (char& letter : note) letter = static_cast<char>('a' + below(26));
  const auto item = [&] {
    return doc({{"sku", fmt::format("sku-{:04}", below(5000))}, {"quantity", 1 + below(4)}});
  };
  const int customer = below(customers_);
  return doc({{"_id", id},
              {"customer", customer},
              {"name", name_of(customer)},
              {"region", region()},
              {"status", status()},
              {"amount", amount()},
              {"at", time_of(id)},
              {"updated_at", stamp()},
              {"note", note},
              {"items", array({item(), item()})}});
}

// Most edits correct an amount; the rest move the order into or out of a view, or to another group.
bson::Owned Shop::edit() {
  const int kind = below(10);
  if (kind < 6) return doc("amount", amount());
  if (kind < 8) return doc({{"amount", amount()}, {"status", status()}});
  const bson::Owned moved =
      doc({{"amount", amount()}, {"region", region()}, {"customer", below(customers_)}});
  return bson::with(moved, "name", name_of(static_cast<int>(moved["customer"].as_int64())));
}

void Shop::add_customers() {
  database_.remove("customers", doc());
  bson::ArrayBuilder batch;
  for (int i = 0; i < customers_; ++i) {
    batch.add(doc({{"_id", i}, {"name", fmt::format("customer-{}", i)}, {"tier", below(kTiers)}}));
    if (batch.count() == kPerInsert || i + 1 == customers_) database_.insert("customers", batch.finish());
  }
}

void Shop::churn_customers(int changes) {
  const bson::Owned next_tier = doc("$mod", array({doc("$add", array({"$tier", 1})), kTiers}));
  bson::ArrayBuilder writes;
  for (int i = 0; i < changes; ++i) {
    writes.add(
        doc({{"q", doc("_id", below(customers_))}, {"u", array({doc("$set", doc("tier", next_tier))})}}));
  }
  database_.client().run_durably(database_.name(),
                                 doc({{"update", "customers"}, {"updates", writes.finish()}}));
}

void Shop::edit_one() {
  const bson::Owned update =
      doc({{"q", doc("_id", live_[below(static_cast<int>(live_.size()))])}, {"u", doc("$set", edit())}});
  database_.client().run_unconfirmed(database_.name(),
                                     doc({{"update", "orders"}, {"updates", array({update})}}));
}

int Shop::take_one() {
  std::swap(live_.back(), live_[below(static_cast<int>(live_.size()))]);
  const int id = live_.back();
  live_.pop_back();
  return id;
}

std::vector<int> Shop::churn(int changes, const std::function<void(const std::vector<int>&)>& observe) {
  const int deletes = changes * 15 / 100;
  const int inserts = deletes;
  std::vector<int> ids(changes - inserts);
  for (int& id : ids) id = take_one();
  if (observe) observe(ids);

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
  if (observe) observe(ids);
  return ids;
}

}  // namespace viewtide::harness
