#pragma once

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
  Shop(const Database& database, int orders, uint64_t seed = 1);

  struct Churn {
    std::vector<bson::Owned> customers;  // of the changed orders that were or now are paid
  };
  // Changes so many orders, scattered over the collection: 70% updates, 15% deletes, 15% inserts. Each delete
  // leaves a tombstone, { order, at }, in `gone`.
  Churn churn(int changes);
  // An order for the caller to delete.
  int take_one();

 private:
  int below(int limit) { return static_cast<int>(random_() % static_cast<uint64_t>(limit)); }
  bson::Owned amount() { return (100 + below(49'900)) / 100.0; }
  bson::Owned region();
  bson::Owned status();
  bson::Owned new_order();
  Date stamp();
  bson::Owned edit();
  void note_customers(const std::vector<int>& orders, Churn& churn) const;

  const Database& database_;
  std::mt19937_64 random_;
  int customers_;
  int next_id_ = 0;
  int writes_ = 0;
  std::vector<int> live_;
};

}  // namespace viewtide::harness
