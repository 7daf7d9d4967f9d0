// Pipelines and values as people paste them.

#include <fmt/core.h>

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

TEST(Parser, NeverGuessesTheLanguage) {
  const std::string text = R"([{"$match": {"sku": {"$regex": "^\d"}, "n": -7 % 3}}])";
  EXPECT_TRUE(contains(syntax_error_in(text), "read this text differently"));
  EXPECT_EQ(bson::to_text(bson::parse_pipeline(text, bson::Language::python).stages),
            R"([{ $match: { sku: { $regex: '^\\d' }, n: 2 } }])");
  EXPECT_TRUE(contains(syntax_error_in(R"([{"$match": {"sku": "\\d 5%"}}])"), "accepted"));
}

TEST(Parser, TakesDefaultArgumentsAsEachLanguageDoes) {
  EXPECT_EQ(syntax_error_in("const f = (n = 10) => ({ $set: { n, m: undefined } }); [f(undefined), f(null)]"),
            "accepted: [{ $set: { n: 10, m: null } }, { $set: { n: null, m: null } }]");
  EXPECT_EQ(syntax_error_in("n = 1\ndef f(k=n):\n  return {'$limit': k}\nn = 2\ndb.x.aggregate([f()])"),
            "accepted: [{ $limit: 1 }]");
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

TEST(Parser, ReadsApplicationCode) {
  // With the database and the collection that each names.
  const std::vector<std::pair<std::string, std::string>> cases{
      {"const rows = await db.collection('orders').aggregate([{ $match: { a: 1 } }]).toArray();", ".orders"},
      {"await Order.aggregate([{ $match: { a: 1 } }]).allowDiskUse(true).exec()", "."},
      {"await this.orders.aggregate<Row[]>([{ $match: { a: 1 } }]).session(session)", "."},
      {"'use strict';\nmodule.exports = [{ $match: { a: 1 } }];", "."},
      {"const pipeline = [{ $match: { a: 1 } }], other = [];\nmodule.exports = { other, pipeline }", "."},
      {"import type { PipelineStage } from 'mongoose';\ninterface Row { a: number }\ntype Rows = Array<Row>\n"
       "export const pipeline: PipelineStage[] = [{ $match: { a: 1 as const } }];\nexport const limit = 5;",
       "."},
      {"export default [{ $match: { a: 1 } }] satisfies Document[]", "."},
      {"const { MongoClient } = require('mongodb');\nconst client = new MongoClient(process.env.URI);\n"
       "async function main() {\n  await client.connect();\n  const db = client.db('shop');\n"
       "  await db.collection('orders').aggregate([{ $match: { a: 1 } }]).toArray();\n  await "
       "client.close();\n}\n"
       "main().catch(console.error);",
       "shop.orders"},
      {"from pymongo import MongoClient\nimport os\n\ndb = MongoClient(os.environ['URI'])['shop']  # it's "
       "ours\n"
       "field = 'a'\nrows = list(db.orders.aggregate(pipeline=[{'$match': {field: 1}}], allowDiskUse=True))",
       "shop.orders"},
      {"def only(field: str, value=1) -> dict:\n    \"\"\"Don't mind this.\"\"\"\n    query = {field: "
       "value}\n"
       "    return {\"$match\": query}\n\npipeline = "
       "[only(field='a')]\nclient.shop['orders'].aggregate(pipeline)",
       "shop.orders"},
  };
  for (const auto& [text, source] : cases) {
    SCOPED_TRACE(text);
    const bson::PastedPipeline pasted = bson::parse_pipeline(text);
    EXPECT_EQ(bson::to_text(pasted.stages), "[{ $match: { a: 1 } }]");
    EXPECT_EQ(pasted.database + "." + pasted.collection, source);
  }
  EXPECT_EQ(bson::to_text(
                bson::parse_pipeline("M.aggregate([]).collation({ locale: 'fr' }).option({ let: { a: 1 } })")
                    .options),
            "{ collation: { locale: 'fr' }, let: { a: 1 } }");
  EXPECT_EQ(bson::to_text(bson::parse_pipeline("db.a.aggregate([], let={'a': None})").options),
            "{ let: { a: null } }");
}

// What the last stage, a $set, has.
std::string fields_set_by(const std::string& text) {
  return bson::to_text(bson::elements_of(bson::parse_pipeline(text).stages).back().first());
}

TEST(Parser, BuildsAPipelineFromParts) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"const base = { a: 1, b: 2 }, c = 3, key = 'd'\n[...[{ $skip: 1 }], { $set: { ...base, a: 5, c, "
       "[key]: 4, [`${key}_${c}`]: `$${key}.x` } }]",
       "{ a: 5, b: 2, c: 3, d: 4, d_3: '$d.x' }"},
      {"const sum = (field: string, by = 2): Document => ({ $sum: { $multiply: ['$' + field, by] } });\n[{ "
       "$set: { a: sum('x') } }]",
       "{ a: { $sum: { $multiply: ['$x', 2] } } }"},
      {"const stages = of({ days: 2 })\nfunction of({ days, unit = 'ms' }, ...more) { const ms = days * "
       "864e5; return [{ $set: { [unit]: ms, more } }] }\nstages",
       "{ ms: 172800000, more: [] }"},
      {"const twice = f => x => f(f(x)), settings = { limits: [1, 2] };\n[{ $set: { a: twice(n => n * "
       "3)(settings.limits[1]) } }]",
       "{ a: 18 }"},
      {"const unused = () => { for (;;) {} }\n[{ $set: { id: new "
       "mongoose.Types.ObjectId('65b9f0c2a1d4e3b2c1a09f87'), f: function (n) { if (n) return '}' } } }]",
       read_back(
           "{ id: ObjectId('65b9f0c2a1d4e3b2c1a09f87'), f: Code(\"function (n) { if (n) return '}' }\") }")},
      {"x = 'n'\n[{'$set': {**{'a': True}, f'{x}_2': f'${x}', 'half': 4 / 2, 'digits': '\\d', 'raw': r'\\n', "
       "'order': SON([('b', -1)])}}]",
       R"({ a: true, n_2: '$n', half: 2.0, digits: '\\d', raw: '\\n', order: { b: -1 } })"},
      {"[{'$set': {'a': datetime(2024, 1, 31), 'b': datetime.datetime(2024, 1, 31, 9, 30, "
       "tzinfo=timezone.utc) - timedelta(days=1)}}]",
       read_back("{ a: ISODate('2024-01-31'), b: ISODate('2024-01-30T09:30Z') }")},
  };
  for (const auto& [text, fields] : cases) EXPECT_EQ(fields_set_by(text), fields) << text;
}

TEST(Parser, RefusesWhatOnlyTheApplicationCanWorkOut) {
  // Each at the `@`, which is taken out.
  for (std::string text : {
           "const p = [];\np.push@({ $limit: 1 });",
           "[{ $limit: @process.env.LIMIT }]",
           "const n = 1;\n[{ $limit: n @? 1 : 2 }]",
           "['a'].map@(f => ({ $unset: f }))",
           "@for (const f of fields) {}",
           "function f(a) {\n  @if (a) return [];\n}\nf(1)",
           "const p = [{}];\n@p[0].$limit = 1",
           "import { stages } from './stages'\n[...@stages]",
           "await db.totals.deleteMany@({})",
           "db.a.aggregate([]).forEach@(printjson)",
           "[{'$unset': f} @for f in fields]",
           "const f = n => f(@n + 1)\nf(0)",
       }) {
    const size_t at = text.find('@');
    const std::string error = syntax_error_in(text.erase(at, 1));
    EXPECT_TRUE(contains(error, "print the finished array")) << text;
    if (!text.ends_with("f(0)")) {
      EXPECT_TRUE(error.starts_with(std::to_string(at) + ":")) << text << error;
    }
  }
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[{'$match': {'at': {'$gt': datetime.utcnow() - timedelta(days=1)}}}]", "$$NOW"},
      {"[{'$match': {'at': datetime(2024, 2, 30)}}]", "cannot read"},
      {"[{'$match': {'at': datetime(2024, 1, 1, tzinfo=ZoneInfo('Asia/Tokyo'))}}]", "ZoneInfo()"},
      {"[{'$limit': 10 // 2,\n}]  # half", "// divides"},
      {"status = 'paid'\n[{'$match': {status: status}}]", "Write the field's name in quotes"},
      {"db.a.aggregate([])\ndb.b.aggregate([])", "a second call of aggregate"},
      {"const f = (a, b) => [{ $limit: b }]\nf(1)", "`b` is not defined"},
  };
  for (const auto& [text, message] : cases) EXPECT_TRUE(contains(syntax_error_in(text), message)) << text;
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
  std::string calls = "const f0 = () => 1";
  for (int i = 0; i < 60; ++i) calls += fmt::format("\nconst f{} = () => f{}() + f{}()", i + 1, i, i);
  EXPECT_TRUE(contains(syntax_error_in(calls + "\nf60()"), "more than 200000 steps"));
  std::string sum = "[{ $limit: 1";
  for (int i = 0; i < 300'000; ++i) sum += "+1";
  EXPECT_EQ(syntax_error_in(sum + " }]"), "accepted: [{ $limit: 300001 }]");
  for (const std::string opening : {"(", "() => ", "function () { return ", "`${", "const a: A<"}) {
    std::string deep;
    for (int i = 0; i < 20'000; ++i) deep += opening == "const a: A<" && i > 0 ? "A<" : opening;
    EXPECT_FALSE(contains(syntax_error_in(deep), "accepted"));
  }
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
