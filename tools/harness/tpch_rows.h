#pragma once

#include <random>
#include <span>
#include <string>
#include <vector>

#include "bson/value.h"

namespace viewtide::harness {

// Makes up rows of TPC-H's tables, the same ones for a given seed and order of calls.
//
// Fields are TPC-H's columns without their prefix, and a table's key is its _id, counted from 0. Money is in
// cents, and a discount or a tax in percent, so that every sum is exact.
class TpchRows {
 public:
  static constexpr int kRegions = 5;
  static constexpr int kNations = 25;
  static constexpr int kOffersPerPart = 4;
  // The _id of a line item is this times its order's, plus its line number.
  static constexpr int kLineIdsPerOrder = 10;

  struct Order {
    bson::Owned row;
    std::vector<bson::Owned> lines;
  };

  TpchRows(int orders, uint64_t seed) : orders_(orders), random_(seed) {}

  // These have TPC-H's ratios, but with enough suppliers for each nation to have some.
  int orders() const { return orders_; }
  int customers() const { return orders_ / 10; }
  int parts() const { return orders_ * 2 / 15; }
  int suppliers() const { return std::max(100, orders_ / 150); }

  static bson::Owned region(int id);
  static bson::Owned nation(int id);
  bson::Owned supplier(int id);
  bson::Owned customer(int id);
  bson::Owned part(int id);
  // A row of `partsupp`.
  bson::Owned offer(int id);
  Order order(int id);
  Order order(int id, Date placed, int lines);
  bson::Owned line(int order, int number, Date placed);

 private:
  int between(int least, int most);
  std::string any(std::span<const std::string_view> words);
  std::string phrase(std::span<const std::string_view> words, int length);
  bson::Owned party(std::string_view kind, int id);
  int supplier_of(int offer) const;

  int orders_;
  std::mt19937_64 random_;
};

}  // namespace viewtide::harness
