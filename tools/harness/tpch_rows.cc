#include "harness/tpch_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "bson/builder.h"

namespace viewtide::harness {
namespace {

using bson::doc;
using bson::Owned;
using std::chrono::days;

constexpr Date kFirstOrderDay = std::chrono::sys_days(std::chrono::year(1992) / 1 / 1);
constexpr int kOrderDays = 2406;
// What ships later than this is still open.
constexpr Date kTpchToday = std::chrono::sys_days(std::chrono::year(1995) / 6 / 17);

struct Nation {
  std::string_view name;
  int region;
};

constexpr auto kRegionNames =
    std::to_array<std::string_view>({"AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"});
constexpr auto kNationList = std::to_array<Nation>(
    {{"ALGERIA", 0},      {"ARGENTINA", 1},  {"BRAZIL", 1},  {"CANADA", 1},         {"EGYPT", 4},
     {"ETHIOPIA", 0},     {"FRANCE", 3},     {"GERMANY", 3}, {"INDIA", 2},          {"INDONESIA", 2},
     {"IRAN", 4},         {"IRAQ", 4},       {"JAPAN", 2},   {"JORDAN", 4},         {"KENYA", 0},
     {"MOROCCO", 0},      {"MOZAMBIQUE", 0}, {"PERU", 1},    {"CHINA", 2},          {"ROMANIA", 3},
     {"SAUDI ARABIA", 4}, {"VIETNAM", 2},    {"RUSSIA", 3},  {"UNITED KINGDOM", 3}, {"UNITED STATES", 1}});
constexpr auto kColours = std::to_array<std::string_view>(
    {"almond", "azure",  "beige", "black", "blue",  "brown", "coral", "cream",
     "cyan",   "forest", "green", "grey",  "ivory", "khaki", "lemon", "lime",
     "navy",   "olive",  "peach", "pink",  "plum",  "red",   "rose",  "white"});
constexpr auto kGrades =
    std::to_array<std::string_view>({"STANDARD", "SMALL", "MEDIUM", "LARGE", "ECONOMY", "PROMO"});
constexpr auto kFinishes =
    std::to_array<std::string_view>({"ANODIZED", "BURNISHED", "PLATED", "POLISHED", "BRUSHED"});
constexpr auto kMetals = std::to_array<std::string_view>({"TIN", "NICKEL", "BRASS", "STEEL", "COPPER"});
constexpr auto kContainerSizes = std::to_array<std::string_view>({"SM", "LG", "MED", "JUMBO", "WRAP"});
constexpr auto kContainers =
    std::to_array<std::string_view>({"CASE", "BOX", "BAG", "JAR", "PKG", "PACK", "CAN", "DRUM"});
constexpr auto kSegments =
    std::to_array<std::string_view>({"AUTOMOBILE", "BUILDING", "FURNITURE", "MACHINERY", "HOUSEHOLD"});
constexpr auto kPriorities =
    std::to_array<std::string_view>({"1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"});
constexpr auto kInstructions =
    std::to_array<std::string_view>({"DELIVER IN PERSON", "COLLECT COD", "NONE", "TAKE BACK RETURN"});
constexpr auto kShipModes =
    std::to_array<std::string_view>({"REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"});
constexpr auto kReturned = std::to_array<std::string_view>({"R", "A"});
// Queries 13 and 16 look for pairs of the first four.
constexpr auto kRemarks =
    std::to_array<std::string_view>({"special", "requests", "Customer", "Complaints", "pending", "deposits",
                                     "final", "accounts", "express", "packages", "regular", "ideas"});

int64_t retail_price(int part) { return 90'000 + part / 10 % 20'001 + 100 * (part % 1000); }

int64_t charge_of(bson::Value line) {
  return line["extendedprice"].as_int64() * (100 - line["discount"].as_int64()) *
         (100 + line["tax"].as_int64()) / 10'000;
}

std::string_view status_of(const std::vector<Owned>& lines) {
  const auto is_open = [](const Owned& line) { return line["linestatus"].as_string() == "O"; };
  if (std::ranges::all_of(lines, is_open)) return "O";
  return std::ranges::any_of(lines, is_open) ? "P" : "F";
}

}  // namespace

int TpchRows::between(int least, int most) {
  return least + static_cast<int>(random_() % static_cast<uint64_t>(most - least + 1));
}

std::string TpchRows::any(std::span<const std::string_view> words) {
  return std::string(words[random_() % words.size()]);
}

std::string TpchRows::phrase(std::span<const std::string_view> words, int length) {
  std::vector<std::string> chosen(length);
  for (std::string& word : chosen) word = any(words);
  return join(chosen, " ");
}

Owned TpchRows::region(int id) { return doc({{"_id", id}, {"name", kRegionNames.at(id)}}); }

Owned TpchRows::nation(int id) {
  return doc({{"_id", id}, {"name", kNationList.at(id).name}, {"regionkey", kNationList.at(id).region}});
}

// What a supplier and a customer both have.
Owned TpchRows::party(std::string_view kind, int id) {
  const int nation = between(0, kNations - 1);
  return doc({{"_id", id},
              {"name", fmt::format("{}#{:09}", kind, id)},
              {"address", phrase(kColours, 3)},
              {"nationkey", nation},
              {"phone", fmt::format("{}-{}", 10 + nation, between(1'000'000, 9'999'999))},
              {"acctbal", int64_t{between(-99'999, 999'999)}},
              {"comment", phrase(kRemarks, 4)}});
}

Owned TpchRows::supplier(int id) { return party("Supplier", id); }

Owned TpchRows::customer(int id) {
  const Owned row = party("Customer", id);
  return bson::with(row, "mktsegment", any(kSegments));
}

Owned TpchRows::part(int id) {
  const int maker = between(1, 5);
  return doc({{"_id", id},
              {"name", phrase(kColours, 2)},
              {"mfgr", fmt::format("Manufacturer#{}", maker)},
              {"brand", fmt::format("Brand#{}{}", maker, between(1, 5))},
              {"type", join({any(kGrades), any(kFinishes), any(kMetals)}, " ")},
              {"size", between(1, 50)},
              {"container", join({any(kContainerSizes), any(kContainers)}, " ")},
              {"retailprice", retail_price(id)},
              {"comment", phrase(kRemarks, 2)}});
}

// The offers of one part come from different suppliers.
int TpchRows::supplier_of(int offer) const {
  const int part = offer / kOffersPerPart;
  const int stride = 1 + part / suppliers() % (suppliers() / kOffersPerPart);
  return (part + offer % kOffersPerPart * stride) % suppliers();
}

Owned TpchRows::offer(int id) {
  return doc({{"_id", id},
              {"partkey", id / kOffersPerPart},
              {"suppkey", supplier_of(id)},
              {"availqty", between(1, 9999)},
              {"supplycost", int64_t{between(100, 100'000)}},
              {"comment", phrase(kRemarks, 4)}});
}

Owned TpchRows::line(int order, int number, Date placed) {
  const int offer = between(0, parts() * kOffersPerPart - 1);
  const int quantity = between(1, 50);
  const Date shipped = placed + days(between(1, 121));
  const Date received = shipped + days(between(1, 30));
  return doc({{"_id", order * kLineIdsPerOrder + number},
              {"orderkey", order},
              {"linenumber", number},
              {"partkey", offer / kOffersPerPart},
              {"suppkey", supplier_of(offer)},
              {"quantity", quantity},
              {"extendedprice", quantity * retail_price(offer / kOffersPerPart)},
              {"discount", between(0, 10)},
              {"tax", between(0, 8)},
              {"returnflag", received <= kTpchToday ? any(kReturned) : "N"},
              {"linestatus", shipped > kTpchToday ? "O" : "F"},
              {"shipdate", shipped},
              {"commitdate", placed + days(between(30, 90))},
              {"receiptdate", received},
              {"shipinstruct", any(kInstructions)},
              {"shipmode", any(kShipModes)},
              {"comment", phrase(kRemarks, 3)}});
}

TpchRows::Order TpchRows::order(int id) {
  const Date placed = kFirstOrderDay + days(between(0, kOrderDays - 1));
  return order(id, placed, between(1, 7));
}

TpchRows::Order TpchRows::order(int id, Date placed, int lines) {
  Order order;
  int64_t total = 0;
  for (int number = 1; number <= lines; ++number) {
    total += charge_of(order.lines.emplace_back(line(id, number, placed)));
  }
  // Every third customer has no order.
  const int buyer = between(0, customers() / 3 * 2 - 1);
  order.row = doc({{"_id", id},
                   {"custkey", buyer + buyer / 2},
                   {"orderstatus", status_of(order.lines)},
                   {"totalprice", total},
                   {"orderdate", placed},
                   {"orderpriority", any(kPriorities)},
                   {"clerk", fmt::format("Clerk#{:09}", between(1, 1000))},
                   {"shippriority", 0},
                   {"comment", phrase(kRemarks, 4)}});
  return order;
}

}  // namespace viewtide::harness
