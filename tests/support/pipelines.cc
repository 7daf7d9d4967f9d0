#include "support/pipelines.h"

#include <fmt/core.h>

#include "support/timed.h"

namespace viewtide::test {
namespace {

constexpr std::string_view kWholeNumber =
    "{ $cond: [{ $in: [{ $type: '$n' }, ['int', 'long']] }, { $mod: ['$n', 5] }, 0] }";

constexpr std::string_view kInnerJoin =
    "{ $lookup: { from: 'third', localField: 'j', foreignField: 'j', as: 't' } }, { $set: { n: { $sum: "
    "'$t.n' } } }, { $unset: 't' }, ";
constexpr std::string_view kInnerGroup =
    "{ $unwind: '$items' }, { $group: { _id: { $isNumber: '$items.k' }, n: { $sum: '$n' }, k: { $min: "
    "'$j' } } }, ";
constexpr std::string_view kRunningWindow =
    "sortBy: { _id: -1 }, output: { m: { $sum: '$n', window: { documents: ['unbounded', "
    "0] } }, t: { $min: '$t', window: { documents: ['unbounded', 0] } } } } }";
constexpr std::string_view kTimeWindow =
    "sortBy: { when: 1 }, output: { m: { $count: {}, window: { range: [-2, 0], unit: 'hour' } } } } }";

class Composer {
 public:
  explicit Composer(Generator& generator) : random_(generator) {}

  Generated compose() {
    follow_ids();
    add(random_.row_wise_stages(2, unique_));
    for (int parts = 1 + random_.below(4); parts > 0; --parts) {
      add_part(parts == 1);
      add(random_.row_wise_stages(random_.below(2), unique_));
    }
    if (!unique_) add("{ $unset: '_id' }");
    return {"[" + text_.pipeline + "]", "[" + text_.oracle + "]"};
  }

 private:
  void add(const std::string& stages) { add(stages, stages); }

  void add(const std::string& stages, const std::string& in_oracle) {
    const auto ended = [](const std::string& text) {
      return text.empty() || text.ends_with(", ") ? text : text + ", ";
    };
    text_.pipeline += ended(stages);
    text_.oracle += ended(in_oracle);
  }

  // Which spelling a group shows depends on an order that the server would leave open.
  void follow_ids() {
    if (random_.themes().collation) add("", "{ $sort: { _id: 1 } }");
  }

  bool uses_clock() { return random_.themes().clock && random_.below(2) == 0; }

  // A MongoDB view has a collation of its own.
  std::string joined(std::initializer_list<std::string_view> names) {
    const std::string name = random_.pick(names);
    return random_.themes().collation && (name == "renamed" || name == "totals") ? "other" : name;
  }

  void add_part(bool last) {
    if (uses_clock()) add(clock_stages(random_));
    if (!in_facet_ && !has_facet_ && random_.below(8) == 0) return add_facet();
    const int kind = random_.below(10);
    if (kind < 3) return add_join();
    if (kind == 3) return add_union();
    // The oracle can settle an order only while _id tells the documents apart.
    if (kind < 7 || !unique_) return add_group(last);
    if (kind == 7) return add_window();
    kind == 8 ? add_slice() : add_whole();
  }

  void add_facet() {
    Generated facets;
    for (const std::string name : {"items", "sub", "j"}) {
      if (name == "j" && random_.below(2) == 0) break;
      Composer inner = *this;
      inner.text_ = {};
      inner.in_facet_ = true;
      for (int parts = random_.below(3); parts > 0; --parts) inner.add_part(false);
      inner.unique_ ? inner.add_sort() : inner.add("{ $count: 'n' }");
      inner.add("{ $replaceWith: { k: '$k', n: '$n', m: '$m' } }");
      facets.pipeline += name + ": [" + inner.text_.pipeline + "], ";
      facets.oracle += name + ": [" + inner.text_.oracle + "], ";
    }
    add("{ $facet: { " + facets.pipeline + "} }", "{ $facet: { " + facets.oracle + "} }");
    add("{ $set: { _id: 1, n: { $size: '$sub' } } }");
    unique_ = reduced_ = has_facet_ = in_id_order_ = true;
  }

  std::string lookup() {
    const std::string from = joined({"other", "other", "other", "src", "renamed", "totals"});
    const std::string local = random_.pick({"k", "k", "j", "_id", "sub.k", "items.k", "items.0.k"});
    const std::string foreign = random_.pick({"k", "k", "j", "_id", "sub.k", "items.k"});
    const std::string fields = fmt::format("localField: '{}', foreignField: '{}'", local, foreign);
    const std::string match = fmt::format(
        "let: {{ k: '$k', j: '$j', id: '$_id' }}, pipeline: [{}{{ $match: {{ $expr: {} }} }}, ",
        random_.pick({"", "", "{ $match: { m: { $ne: null } } }, ", "{ $set: { k: '$sub.k' } }, "}),
        random_.pick(
            {"{ $eq: ['$k', '$$k'] }", "{ $eq: ['$$k', '$_id'] }", "{ $eq: ['$items.k', '$$j'] }",
             "{ $and: [{ $eq: ['$k', '$$k'] }, { $eq: ['$j', '$$j'] }, { $ne: ['$_id', '$$id'] }] }",
             "{ $eq: [{ $isNumber: '$k' }, { $isNumber: '$$k' }] }", "{ $lt: ['$k', '$$k'] }",
             "{ $and: [{ $lte: ['$k', '$$j'] }, { $gt: ['$j', '$$j'] }] }",
             "{ $and: [{ $eq: ['$j', '$$j'] }, { $gte: ['$$k', '$k'] }, { $lt: ['$$id', '$_id'] }] }",
             "{ $and: [{ $eq: ['$k', '$$id'] }, { $gte: ['$j', '$$j'] }] }",
             "{ $in: ['$k', { $cond: [{ $isArray: '$$j' }, '$$j', []] }] }",
             "{ $in: ['$$k', { $cond: [{ $isArray: '$j' }, '$j', []] }] }"}));
    const std::string start =
        random_.pick({fields + ", pipeline: [", match, match, "pipeline: [{ $match: { j: 'a' } }, "});
    const std::string timed = uses_clock() ? clock_stages(random_) + ", " : "";
    const std::string rest = random_.pick(
        {"", "{ $project: { k: 1, n: 1 } }, ", "{ $sort: { n: -1, _id: 1 } }, { $limit: 2 }, ",
         "{ $group: { _id: null, n: { $sum: '$n' }, k: { $max: '$k' } } }, ", kInnerJoin, kInnerGroup,
         start == match ? "{ $set: { k: '$$j' } }, { $sort: { _id: -1 } }, { $skip: 1 }, { $limit: 2 }, "
                        : "{ $unset: 'j' }, ",
         start == match ? "{ $lookup: { from: 'third', as: 't', pipeline: [{ $match: { $expr: { $eq: ['$j', "
                          "'$$j'] } } }, { $count: 'n' }] } }, { $set: { n: { $first: '$t.n' } } }, "
                        : ""});
    if (timed.empty() && random_.below(2) == 0) {
      return fmt::format("{{ $lookup: {{ from: '{}', as: 'o', {} }} }}", from, fields);
    }
    return fmt::format("{{ $lookup: {{ from: '{}', as: 'o', {}{}{{ $sort: {{ _id: 1 }} }}] }} }}", from,
                       start, timed + (random_.themes().collation ? "{ $sort: { _id: 1 } }, " : "") + rest);
  }

  void add_join() {
    for (int joins = random_.below(20) == 0 ? 12 : 1; joins > 0; --joins) {
      const std::string join = random_.below(12) > 0
                                   ? lookup()
                                   : "{ $graphLookup: { from: 'other', startWith: { $isNumber: '$k' }, "
                                     "connectFromField: 'k', connectToField: 'k', as: 'o' } }";
      add(join, join + ", { $set: { o: { $sortArray: { input: '$o', sortBy: { _id: 1 } } } } }");
      const int use = random_.below(joins > 1 ? 2 : 9);
      if (use < 2) {
        add("{ $set: { m: { $size: '$o' }, n: { $sum: '$o.n' }, k: { $ifNull: [{ $first: '$o.k' }, '$k'] } } "
            "}");
      }
      if (use == 2) add("{ $match: { o: { $size: 0 } } }");
      if (use == 3 || use == 4) {
        add("{ $unwind: '$o' }, { $match: { 'o.j': { $ne: 'b' } } }, { $set: { k: '$o.k', m: '$o.n' } }");
      }
      if (use == 6) add("{ $set: { m: { $size: '$o' }, n: { $sum: '$o.n' } } }, { $unset: 'o' }");
      if (use == 7) add("{ $match: { 'o.0': { $exists: true } } }, { $set: { o: { $size: '$o' } } }");
      if (use == 8) {
        add("{ $unwind: { path: '$o', preserveNullAndEmptyArrays: true } }, { $set: { k: '$o.k' } }");
      }
      unique_ = unique_ && use != 3 && use != 4 && use != 8;
    }
  }

  void add_union() {
    const std::string from = joined({"other", "src", "renamed", "totals"});
    const std::string sort = random_.themes().collation ? "{ $sort: { _id: 1 } }, " : "";
    std::string stages = random_.row_wise_stages(2, unique_);
    if (uses_clock()) stages += clock_stages(random_) + ", ";
    const bool has_third = random_.below(2) == 0;
    const auto stage = [&](const std::string& first) {
      return fmt::format("{{ $unionWith: {{ coll: '{}', pipeline: [{}{}{}] }} }}", from, first, stages,
                         has_third ? "{ $unionWith: { coll: 'third', pipeline: [" + first + "] } }" : "");
    };
    add(stage(""), stage(sort));
    unique_ = false;
  }

  // The view's own pattern leaves ties open where they would go by _id anyway.
  Generated sort_pattern() {
    const std::string keys = random_.pick(
        {"n: 1", "n: -1", "k: 1", "j: 1", "j: -1", "'sub.k': -1", "'items.k': 1, 'items.n': -1"});
    // Unless something needs them whole, the server may cut these down to the paths, and sort without their
    // scalars.
    if (keys.find('.') != std::string::npos) add("", "{ $set: { items: '$items', sub: '$sub' } }");
    const std::string settled = "{ " + keys + ", _id: 1 }";
    return {in_id_order_ && random_.below(2) == 0 ? "{ " + keys + " }" : settled, settled};
  }

  void add_sort() {
    if (in_id_order_ && random_.below(3) == 0) return add("", "{ $sort: { _id: 1 } }");
    const Generated pattern = sort_pattern();
    add("{ $sort: " + pattern.pipeline + " }", "{ $sort: " + pattern.oracle + " }");
  }

  std::string accumulator(bool last) {
    const std::string argument = uses_clock() ? fmt::format("{{ $cond: [{}, '$n', 0] }}", clock_test(random_))
                                              : random_.pick({"'$n'", "'$n'", "'$m'", "'$k'", "'$j'",
                                                              "'$items.n'", "{ $ifNull: ['$m', 0.5] }"});
    const int kind = random_.below(unique_ ? 8 : 4);
    if (kind < 2) {
      return fmt::format("{{ {}: {} }}", random_.pick({"$sum", "$sum", "$min", "$max"}), argument);
    }
    // These round, so nothing may build on them.
    if (kind == 2 && last) {
      return fmt::format("{{ {}: {} }}", random_.pick({"$avg", "$stdDevPop", "$stdDevSamp"}), argument);
    }
    if (kind < 4) {
      return fmt::format("{{ {}: {{ n: 2, input: {} }} }}", random_.pick({"$minN", "$maxN"}), argument);
    }
    if (kind == 4 && random_.below(3) == 0) {
      return fmt::format("{{ $first: {{ $arrayElemAt: [[{}], 0] }} }}", argument);
    }
    if (kind == 4) return fmt::format("{{ {}: {} }}", random_.pick({"$first", "$last", "$push"}), argument);
    if (kind == 5) {
      return fmt::format("{{ {}: {{ n: 2, input: {} }} }}", random_.pick({"$firstN", "$lastN"}), argument);
    }
    if (kind == 6 && random_.below(2) == 0) return "{ $mergeObjects: { n: '$n', k: '$k' } }";
    return fmt::format("{{ {} sortBy: {{ {}, _id: 1 }}, output: {} }} }}",
                       random_.pick({"$top: {", "$bottom: {", "$topN: { n: 2,", "$bottomN: { n: 3,"}),
                       random_.pick({"n: 1", "k: -1", "j: 1", "j: -1"}), argument);
  }

  void add_group(bool last) {
    const int kind = random_.below(10);
    if (kind == 0) add("{ $count: 'n' }, { $set: { _id: 'all' } }");
    if (kind == 1) add("{ $sortByCount: { $type: '$j' } }, { $set: { n: '$count' } }");
    if (kind == 2) {
      add("{ $bucket: { groupBy: '$n', boundaries: [0, 2, 10], default: 'rest', output: { n: { $sum: 1 }, "
          "k: { $max: '$k' } } } }");
    }
    if (kind > 2) {
      if (unique_) add_sort();
      const bool has_set = random_.below(2) == 0;
      add(fmt::format(
          "{{ $group: {{ _id: {}, due: {{ $max: '$due' }}, n: {}, m: {}, k: {}{} }} }}", random_.group_key(),
          accumulator(false), accumulator(false), accumulator(false),
          (last ? ", z: " + accumulator(true) : "") + (has_set ? ", j: { $addToSet: '$k' }" : "")));
      const bool counted = has_set && random_.below(2) == 0;
      if (counted) add("{ $set: { j: { $size: '$j' } } }");
      if (has_set && !counted) add("", "{ $set: { j: { $sortArray: { input: '$j', sortBy: 1 } } } }");
    }
    unique_ = reduced_ = true;
    in_id_order_ = kind != 1;
    if (in_id_order_) follow_ids();
  }

  void add_window() {
    add(fmt::format("{{ $set: {{ t: {0}, when: {{ $toDate: {{ $multiply: [{0}, 3600000.0] }} }} }} }}",
                    kWholeNumber));
    const std::string start =
        "{ $setWindowFields: { " +
        random_.pick({"partitionBy: { a: '$k' }, ", "partitionBy: { $isNumber: '$m' }, ", ""});
    const std::string by_position =
        ", output: { m: { $sum: '$t', window: { documents: ['unbounded', 'current'] } }, "
        "j: { $shift: { output: '$k', by: -1, default: 'a' } }, near: { $push: '$t', window: { documents: "
        "[-1, 1] } } } } }";
    const Generated pattern = sort_pattern();
    if (uses_clock()) {
      add(
          fmt::format("{}sortBy: {{ _id: 1 }}, output: {{ m: {{ $sum: {{ $cond: [{}, 1, 0] }}, window: {{ "
                      "documents: [-1, 0] }} }} }} }} }}",
                      start, clock_test(random_)));
    } else if (random_.below(2) == 0) {
      add(start + "sortBy: " + pattern.pipeline + by_position,
          start + "sortBy: " + pattern.oracle + by_position);
    } else {
      add(start +
          random_.pick({"sortBy: { t: -1 }, output: { m: { $rank: {} }, dense: { $denseRank: {} } } } }",
                        "sortBy: { _id: 1 }, output: { m: { $documentNumber: {} } } } }",
                        "sortBy: { t: 1 }, output: { m: { $sum: '$t', window: { range: [-1, 1] } } } } }",
                        kTimeWindow, kRunningWindow, "output: { m: { $max: '$t' } } } }"}));
    }
    in_id_order_ = false;
  }

  void add_slice() {
    add_sort();
    add(random_.pick({"{ $limit: 1 }", "{ $limit: 4 }", "{ $skip: 1 }, { $limit: 3 }"}));
    reduced_ = true;
    in_id_order_ = false;
  }

  void add_whole() {
    int kind = random_.below(6);
    if ((kind == 1 && in_facet_) || (kind == 2 && !reduced_)) kind = 0;
    add(fmt::format("{{ $set: {{ t: {} }} }}", kWholeNumber));
    if (kind < 2) add_sort();
    if (kind == 0) add("{ $skip: 2 }");
    if (kind == 1) {
      add("{ $facet: { items: [{ $limit: 2 }, { $project: { n: 1, k: 1 } }], sub: [{ $count: 'n' }] } }, { "
          "$set: { _id: 1 } }");
    }
    if (kind == 2) {
      add("{ $bucketAuto: { groupBy: '$t', buckets: 2, output: { n: { $sum: '$t' }, m: { $count: {} } } } }");
    }
    if (kind == 3) {
      add("{ $fill: { sortBy: { _id: 1 }, output: { m: { method: 'locf' }, k: { value: 'a' } } } }");
    }
    if (kind == 4) add("{ $densify: { field: 't', range: { step: 1, bounds: 'full' } } }");
    if (kind == 5) {
      add(
          fmt::format("{{ $set: {{ part: {{ $type: '$k' }} }} }}, {{ $densify: {{ field: 't', "
                      "partitionByFields: ['part'], range: {{ step: 1, bounds: {} }} }} }}",
                      random_.pick({"'partition'", "'full'", "[-1, 3]"})));
    }
    unique_ = kind < 4;
    in_id_order_ = false;
  }

  Generator& random_;
  Generated text_;
  bool unique_ = true;       // no two documents have the same _id
  bool in_id_order_ = true;  // no stage has put them in an order of its own
  bool reduced_ = false;     // there are fewer of them than the source has
  bool in_facet_ = false;
  bool has_facet_ = false;
};

}  // namespace

Generated generate_pipeline(Generator& generator) { return Composer(generator).compose(); }

std::vector<std::string> define_views() {
  return {
      "{ create: 'renamed', viewOn: 'other', pipeline: [{ $match: { m: { $ne: 0 } } }, { $set: { k: '$j', j: "
      "'$k' } }] }",
      "{ create: 'totals', viewOn: 'third', pipeline: [{ $group: { _id: { $type: '$k' }, k: { $min: '$k' }, "
      "n: { $sum: '$n' } } }] }"};
}

}  // namespace viewtide::test
