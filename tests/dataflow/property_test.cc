// Holds the key encoding and the sums against the server.

#include "support/property.h"

#include <algorithm>
#include <cmath>

#include "bson/decimal.h"
#include "bson/ordered_key.h"
#include "bson/sort_key.h"
#include "dataflow/accumulators/accumulator.h"

namespace viewtide::bson {
void showValue(const Owned& value, std::ostream& out) { out << to_text(value); }
}  // namespace viewtide::bson

namespace viewtide::test {
namespace {

using bson::doc;
using bson::Owned;
using Values = std::vector<Owned>;

Owned decimal(int64_t coefficient, int64_t exponent) {
  return bson::Decimal::rounded(std::to_string(coefficient) + "E" + std::to_string(exponent)).to_value();
}

// Clusters around the places where types meet: small whole numbers, 2^53, 2^63, and the ends of each range.
Owned any_number() {
  const int64_t near =
      (between(0, 2) == 0 ? -1 : 1) *
      (one_of_these("[0, 1, 9007199254740992, 9223372036854775000]").as_int64() + between(-3, 4));
  switch (between(0, 7)) {
    case 0: return bson::narrowest_integer(near);
    case 1: return near;
    case 2: return static_cast<double>(near) / (between(0, 2) == 0 ? 1 : 10);
    case 3: return decimal(near, between(-1, 1));
    case 4: return bson::Decimal::from_double(static_cast<double>(between(-9, 10)) / 10).to_value();
    case 5:
      return decimal(between(-20, 20), one_of_these("[-6176, -400, -324, -1, 0, 307, 400, 6111]").as_int64());
    default:
      return one_of_these(
          "[NaN, Infinity, -Infinity, -0.0, 5e-324, 1.7976931348623157e308, 9223372036854775808.0, "
          "Long('9223372036854775807'), Long('-9223372036854775808'), Decimal128('NaN'), "
          "Decimal128('-Infinity'), Decimal128('-0.00'), Decimal128('1.000000000000000000000000000000001')]");
  }
}

Owned any_value(int depth) {
  const int64_t kind = between(0, depth > 0 ? 5 : 3);
  if (kind == 0) return any_number();
  if (kind == 1) {
    return one_of_these(R"(['', 'a', 'a\0', 'a\0b', 'a\x01', 'ab', 'B', 'é', '$a', { $symbol: 'a' }])");
  }
  if (kind == 2) {
    return one_of_these(
        "[null, MinKey(), MaxKey(), true, false, Date(-1), Date(0), Date(5), Timestamp(1, 2), Timestamp(2, "
        "1), "
        "Timestamp(4294967295, 0), ObjectId('000000000000000000000001'), "
        "ObjectId('ff0000000000000000000000'), "
        "BinData(0, ''), BinData(0, '/w=='), BinData(5, 'AA=='), BinData(128, 'AA=='), BinData(0, 'AAA='), "
        "/a/, /a/i, /ab/, Code('a'), Code('ab')]");
  }
  bson::DocumentBuilder fields;
  bson::ArrayBuilder elements;
  for (const char* name : {"", "a", "ab", "b"}) {
    if (between(0, 2) == 0) continue;
    const Owned child = any_value(depth - 1);
    fields.add(name, child);
    elements.add(child);
  }
  return kind == 3 ? fields.finish() : elements.finish();
}

Values several(const std::function<Owned()>& make) {
  return *rc::gen::resize(25, rc::gen::container<Values>(rc::gen::exec([=] { return make(); })));
}

Owned ask_server(const Values& values, std::string_view stage) {
  bson::ArrayBuilder rows;
  for (const Owned& value : values) rows.add(doc("v", value));
  rows.add(doc());
  const Owned pipeline = bson::array(
      {doc("$documents", bson::literal(rows.finish())),
       js("{ $group: { _id: null, all: { $push: '$v' }, sum: { $sum: '$v' }, avg: { $avg: '$v' } } }"),
       js(stage)});
  return harness::Database(replica_set().client(), "properties").aggregate("", pipeline).at(0);
}

void check_order(const Values& values) {
  const Owned answer = ask_server(values,
                                  "{ $project: { order: { $map: { input: '$all', as: 'a', in: { $map: { "
                                  "input: '$all', as: 'b', in: { $cmp: ['$$a', '$$b'] } } } } } } }");
  for (size_t i = 0; i < values.size(); ++i) {
    for (size_t j = 0; j < values.size(); ++j) {
      const std::string left = bson::ordered_key(values[i]);
      const std::string right = bson::ordered_key(values[j]);
      const int ours = std::clamp(left.compare(right), -1, 1);
      if (ours != answer["order"][std::to_string(i)][std::to_string(j)].as_int64() ||
          (ours != 0 && left.starts_with(right))) {
        RC_FAIL(bson::to_text(values[i]) + " against " + bson::to_text(values[j]));
      }
    }
  }
}

TEST(OrderedKey, SortsNumbersAsTheServerDoes) {
  EXPECT_TRUE(holds([] { check_order(several(any_number)); }));
}

TEST(OrderedKey, SortsAnyValuesAsTheServerDoes) {
  EXPECT_TRUE(holds([] { check_order(several([] { return any_value(2); })); }));
}

void check_sort(const Values& values, bson::Value pattern) {
  Values documents;
  for (const Owned& value : values) {
    documents.push_back(doc({{"_id", static_cast<int32_t>(documents.size())}, {"v", value}}));
  }
  const Owned settled = bson::with(pattern, "_id", 1);
  const Owned pipeline =
      bson::array({doc("$documents", bson::literal(bson::array_of(documents))), doc("$sort", settled)});
  std::ranges::sort(documents, {}, [&](const Owned& document) {
    std::string key;
    bson::append_sort_key(key, document, settled);
    return key;
  });
  const Values sorted = harness::Database(replica_set().client(), "properties").aggregate("", pipeline);
  RC_ASSERT(bson::to_text(bson::array_of(documents)) == bson::to_text(bson::array_of(sorted)));
}

TEST(SortKey, OrdersAsTheServersSortDoes) {
  EXPECT_TRUE(holds([] {
    check_sort(
        several([] { return any_value(3); }),
        one_of_these("[{ v: 1 }, { v: -1 }, { 'v.a': 1 }, { 'v.a': -1 }, { 'v.a.b': 1 }, { 'v.b.a': -1 }]"));
  }));
}

TEST(ShellText, ReadsBackToTheSameBytes) {
  EXPECT_TRUE(holds([] {
    const Owned value = any_value(3);
    RC_ASSERT(bson::to_text(js(bson::to_text(value))) == bson::to_text(value));
    RC_ASSERT(bson::ordered_key(js(bson::to_text(value))) == bson::ordered_key(value));
  }));
}

// Adds `kept` and `passing`, goes through the stored form, and takes `passing` out again.
Owned accumulate(dataflow::AccumulatorFactory make, const Values& kept, const Values& passing) {
  static const state::ScratchDirectory directory;
  static state::Store store(directory.path());
  const plan::Accumulator plan;
  const auto first = make(plan);
  for (const Owned& value : passing) first->update(dataflow::Sign::added, {}, {value}, {store, ""});
  for (const Owned& value : kept) first->update(dataflow::Sign::added, {}, {value}, {store, ""});
  std::string saved;
  first->save(saved);
  const auto second = make(plan);
  ByteReader in(saved);
  second->load(in);
  for (const Owned& value : passing) second->update(dataflow::Sign::removed, {}, {value}, {store, ""});
  return second->result({store, ""});
}

// The server's doubles can be off in their last bits, by as much as rounding each member could make them.
// Everything else it adds exactly, so there the results must be the same to the byte.
void check_sums(const Values& kept) {
  const Values passing = several([] { return any_value(0); });
  const Owned answer = ask_server(kept, "{ $unset: 'all' }");
  double allowed = std::numeric_limits<double>::denorm_min();
  for (const Owned& value : kept) allowed += std::abs(value.as_double()) * 0x1p-51;
  for (const auto& [function, field] :
       {std::pair(&dataflow::make_sum, "sum"), std::pair(&dataflow::make_average, "avg")}) {
    const Owned ours = accumulate(function, kept, passing);
    if (ours.is(bson::Type::real) && answer[field].is(bson::Type::real) && std::isfinite(ours.as_double())) {
      RC_ASSERT(std::abs(ours.as_double() - answer[field].as_double()) <= allowed);
    } else {
      RC_ASSERT(bson::to_text(ours) == bson::to_text(answer[field]));
    }
  }
}

void check_sums(const std::function<Owned()>& make) { check_sums(several(make)); }

Owned any_integer() {
  const int64_t size = one_of_these("[100, 2147483647, 9223372036854775807]").as_int64();
  const int64_t number = between(-size / 2, size / 2) + (between(0, 2) == 0 ? size / 2 : 0);
  return between(0, 5) == 0 ? Owned(number) : bson::narrowest_integer(number);
}

TEST(Sum, OfIntegersMatchesTheServer) {
  EXPECT_TRUE(holds([] { check_sums(any_integer); }));
}

// Whole multiples of one power of two, so that 128-bit integers give the exact sum to hold ours against.
TEST(Sum, OfDoublesMatchesTheServerAndRoundsOnce) {
  EXPECT_TRUE(holds([] {
    const auto scale = static_cast<int>(one_of_these("[-1074, -60, -20, 0, 900]").as_int64());
    Values kept;
    __extension__ __int128 exact = 0;
    for (const Owned& whole : several([] {
           return std::ldexp(static_cast<double>(between(-(int64_t{1} << 53), int64_t{1} << 53)),
                             static_cast<int>(between(0, 40)));
         })) {
      exact += static_cast<decltype(exact)>(whole.as_double());
      kept.emplace_back(std::ldexp(whole.as_double(), scale));
    }
    check_sums(kept);
    RC_ASSERT(accumulate(&dataflow::make_sum, kept, {}).as_double() ==
              std::ldexp(static_cast<double>(exact), scale));
  }));
}

TEST(Sum, OfDecimalsMatchesTheServer) {
  EXPECT_TRUE(holds([] {
    check_sums([] {
      return between(0, 4) == 0 ? any_integer()
                                : decimal(between(-1'000'000'000, 1'000'000'000), between(-10, 10));
    });
  }));
}

TEST(Sum, OfAMixtureMatchesTheServer) {
  EXPECT_TRUE(holds([] {
    check_sums([] {
      if (between(0, 20) == 0) {
        return one_of_these("[NaN, Infinity, -Infinity, Decimal128('Infinity'), Decimal128('NaN')]");
      }
      return one_of_these(
          "[1, -7, Long('3'), 2147483647, 0.5, -0.0, 1024.125, Decimal128('0.10'), Decimal128('5E+3'), "
          "'text', null, [1], true]");
    });
  }));
}

TEST(Sum, IsExactWhereRoundingOnTheWayWouldNotBe) {
  const auto sum = [](std::string_view numbers) {
    const Owned all = js(numbers);
    const auto values = bson::elements_of(all);
    return bson::to_text(accumulate(&dataflow::make_sum, {values.begin(), values.end()}, {}));
  };
  EXPECT_EQ(sum("[1e300, 1e150, 1.5, -1e300, -1e150]"), "1.5");
  EXPECT_EQ(sum("[Decimal128('1E+6000'), Decimal128('0.01'), Decimal128('-1E+6000')]"), "Decimal128('0.01')");
  EXPECT_EQ(sum("[Decimal128('1E+34'), Decimal128('5'), Decimal128('1E-100')]"),
            "Decimal128('1.000000000000000000000000000000001E+34')");
  EXPECT_EQ(sum("[1.7e308, 1.7e308]"), R"({ "$numberDouble" : "Infinity" })");
}

}  // namespace
}  // namespace viewtide::test
