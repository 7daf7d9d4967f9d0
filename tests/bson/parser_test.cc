// Pipelines and values as people paste them.

#include "support/scenario.h"

namespace viewtide::test {
namespace {

std::string read_back(std::string_view text) { return bson::to_text(js(text)); }

// "offset: message"
std::string syntax_error_in(const std::string& text) {
  try {
    return "accepted: " + bson::to_brief_text(bson::parse_pipeline(text).stages);
  } catch (const bson::SyntaxError& error) {
    return std::to_string(error.offset()) + ": " + error.what();
  }
}

TEST(Parser, ReadsEveryWayOfPastingOnePipeline) {
  for (const char* text : {
           R"([{"$match": {"a": 1}}])",
           "[ /* first */ { $match: { a: 1, }, }, ] // done",
           "\xEF\xBB\xBF[\r\n\t{\xC2\xA0$match: { 'a': 1 } }\r\n]\r\n",
           "{ $match: { a: 1 } }",
           "db.orders.aggregate([{ $match: { a: 1 } }]);",
           "db.orders.aggregate({ $match: { a: 1 } }).pretty()",
           "db.getCollection('orders').aggregate(\n[{ $match: { a: 1 } }],\n{ maxTimeMS: 60000, "
           "allowDiskUse: true }\n).toArray();",
           "use('shop');\nconst one = 1\nconst pipeline = [{ $match: { a: one } }];\nconst result = "
           "db['orders'].aggregate(pipeline)",
           "const agg = [{ '$match': { 'a': 3 - 2 } }];",
       }) {
    EXPECT_EQ(bson::to_text(bson::parse_pipeline(text).stages), "[{ $match: { a: 1 } }]") << text;
  }
  const bson::PastedPipeline pasted =
      bson::parse_pipeline("db.getSiblingDB('shop').logs.old.aggregate([], { let: { a: 1 } })");
  EXPECT_EQ(pasted.database + " " + pasted.collection + " " + bson::to_text(pasted.options),
            "shop logs.old { let: { a: 1 } }");
}

TEST(Parser, ReadsLiterals) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[1, -1, 1.0, .5, 1e3, 0x1F, 1_000, 3000000000, -2147483648, 9007199254740993]",
       "[1, -1, 1.0, 0.5, 1000.0, 31, 1000, Long('3000000000'), -2147483648, Long('9007199254740993')]"},
      {"[1000 * 60 * 60 * 24, 1 / 4, 2 + 3 * 4, (2 + 3) * 4, 2 ** 10, 7 % 4, 10 - 2 - 3, 'a' + \"b\"]",
       "[86400000, 0.25, 14, 20, 1024, 3, 5, 'ab']"},
      {R"(['it\'s', "\u00e9\x41\n", '\ud83d\ude00', '\u{1F600}', `a b`, '//', { 1: true, größe: null }])",
       R"(['it\'s', 'éA\n', '😀', '😀', 'a b', '//', { '1': true, 'größe': null }])"},
      {"[NumberInt('5'), NumberLong(5), Long.fromString('-5'), Double(5), NumberDecimal('9.90'), new "
       "Decimal128(1.5)]",
       "[5, Long('5'), Long('-5'), 5.0, Decimal128('9.90'), Decimal128('1.5')]"},
      {"[ISODate('2024-01-31'), new Date('2024-01-31T01:00:00+01:00'), ISODate('2024-01-31 00:00'), new "
       "Date(1706659200000), "
       "{ $date: '2024-01-31T00:00:00Z' }, { $date: { $numberLong: '1706659200000' } }, new "
       "Date(ISODate('2024-02-01') - 86400 * 1000)]",
       read_back("[Date(1706659200000), Date(1706659200000), Date(1706659200000), Date(1706659200000), "
                 "Date(1706659200000), Date(1706659200000), Date(1706659200000)]")},
      {"[{ $oid: '65b9f0c2a1d4e3b2c1a09f87' }, { $numberDecimal: '1.10' }, { $timestamp: { t: 1, i: 2 } }, "
       "Timestamp({ t: 1, i: 2 })]",
       "[ObjectId('65b9f0c2a1d4e3b2c1a09f87'), Decimal128('1.10'), Timestamp(1, 2), Timestamp(1, 2)]"},
      {R"([/^a[/]\/b/ig, RegExp('x', 'mi'), HexData(0, '010203')])",
       read_back(
           R"([{ $regularExpression: { pattern: '^a[/]\\/b', options: 'i' } }, /x/im, { $binary: { base64: 'AQID', subType: '00' } }])")},
      {"{ $regex: '^a', $options: 'i' }", "{ $regex: '^a', $options: 'i' }"},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(read_back(text), expected);
}

TEST(Parser, SaysWhereAndWhy) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "0: expected a value, found the end"},
      {"[{ $match: {} } { $limit: 1 }]", "16: expected `,` or `]`, found `{`"},
      {"[{ $match: { a 1 } }]", "15: expected `:`"},
      {"[{ $match: { a: 'x } }]", "16: this string is never closed"},
      {"[{ $match: { a: “x” } }]", "16: this is a curly quote"},
      {"[{ $match: { a.b: 1 } }]", "13: a field's name with a dot needs quotes"},
      {"[{ $match: { a: 1, a: 2 } }]", "19: `a` appears twice"},
      {"[{ $group: { _id: $region } }]", "18: `$region` is not defined"},
      {"[{ $match: { at: new Date() } }]", "$$NOW"},
      {"[{ $match: { at: new Date(Date.now() - 1000) } }]", "$$NOW"},
      {"[{ $match: { at: new Date('01/02/2024') } }]", "17: Date cannot read ['01/02/2024'] with certainty"},
      {"[{ $match: { at: new Date('2024-01-02 10:00') } }]", "cannot read"},
      {"[{ $match: { at: new Date(2024, 0, 1) } }]", "cannot read"},
      {"[{ $match: { at: ISODate('2024-02-30') } }]", "cannot read"},
      {"[{ $match: { _id: ObjectId() } }]", "cannot read"},
      {"[{ $match: { _id: ObjetcId('a') } }]", "the nearest is ObjectId()"},
      {"[{ $match: { n: 010 } }]", "octal"},
      {"[{ $match: { n: '$a' * 2 } }]", "use $add, $multiply"},
      {"[{ $match: {} }, { $limit: 1, $skip: 1 }]", "17: stage 2 must be a document with one field"},
      {"[] /* open", "3: this comment is never closed"},
      {"db.orders.find({})", "expected `.aggregate(`"},
      {"[] []", "3: expected nothing after the pipeline"},
  };
  for (const auto& [text, message] : cases) EXPECT_TRUE(contains(syntax_error_in(text), message)) << text;
}

TEST(Parser, RefusesWhatIsPastItsLimits) {
  const auto nested = [](size_t levels) {
    return "[{ $set: { a: " + std::string(levels, '[') + std::string(levels, ']') + " } }]";
  };
  EXPECT_TRUE(contains(syntax_error_in(nested(97)), "accepted"));
  EXPECT_TRUE(contains(syntax_error_in(nested(400'000)), "more than 100 levels"));
  EXPECT_TRUE(contains(syntax_error_in(std::string(900'000, '-')), "more than 100 levels"));
  EXPECT_TRUE(contains(syntax_error_in(std::string(bson::kMaxTextBytes + 1, ' ')), "longer than 1 MiB"));
  std::string doubling = "const a = [1, 1]";
  for (int i = 0; i < 60; ++i) doubling += "\nconst a = [a, a]";
  EXPECT_TRUE(contains(syntax_error_in(doubling), "more than 8 MiB"));
}

TEST(Durations, AreReadAsPeopleWriteThem) {
  for (const char* text : {"90m", "1h30m", "1.5h", " 1 hour 30 mins", "5400s"}) {
    EXPECT_EQ(parse_duration(text), Duration(5'400'000)) << text;
  }
  for (const char* text : {"", "90", "h", "-1h", "1M", "1,5h", "nan s", "999999999999d"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
  EXPECT_EQ(format_duration(Duration(5'400'000)), "1h30m");
}

}  // namespace
}  // namespace viewtide::test
