#pragma once

#include <functional>
#include <random>
#include <vector>

#include "harness/database.h"

namespace viewtide::harness {

// A made-up shop's `orders`, the same for a given seed. An order has a customer (a tenth as many as there are
// orders), a region (20), a status (80% paid), an amount, a time (30 s after the last), a 120-byte note and
// two items.
class Shop {
 public:
  // Each write stamps `updated_at`.
  // With names, an order also has its customer's `name`, in one of three spellings.
  enum class Names { none, in_any_case };
  Shop(const Database& database, int orders, uint64_t seed = 1, Names names = Names::none);

  // When the order with that _id was placed.
  static Date time_of(int id);

  // Changes so many orders, scattered over the collection: 70% updates, 15% deletes, 15% inserts. Each delete
  // leaves a tombstone, { order, at }, in `gone`.
  // Returns their _ids. `observe` is given those that exist before the changes, and all of them after.
  std::vector<int> churn(int changes, const std::function<void(const std::vector<int>&)>& observe = {});
  // Adds `customers`, each with a name and a tier (7).
  void add_customers();
  // Moves so many of them to another tier.
  void churn_customers(int changes);
  // Changes one order, as cheaply as a client can, and waits for the primary alone.
  void edit_one();
  // An order for the caller to delete.
  int take_one();

 private:
  int below(int limit) { return static_cast<int>(random_() % static_cast<uint64_t>(limit)); }
  bson::Owned amount() { return (100 + below(49'900)) / 100.0; }
  bson::Owned region();
  bson::Owned status();
  bson::Owned name_of(int customer);
  bson::Owned new_order();
  Date stamp();
  bson::Owned edit();

  const Database& database_;
  std::mt19937_64 random_;
  int customers_;
  Names names_;
  int next_id_ = 0;
  int writes_ = 0;
  std::vector<int> live_;
};

}  // namespace viewtide::harness
