#include "plan/rewrite/exact_order.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "bson/builder.h"
#include "plan/accumulator_table.h"
#include "plan/analysis/lineage.h"
#include "plan/analysis/split_lookup.h"
#include "plan/delta/steps.h"
#include "plan/rewrite/hidden.h"
#include "plan/rewrite/trace.h"
#include "plan/rewrite/whole_pipeline.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;
using Rest = std::span<const Stage>;

// Under a collation, equal values can be spelled in different ways, and the first member's spelling is shown.
bool ignores_order(const Stage& group, const Catalog& catalog) {
  const bool is_collated = catalog.collation.present();
  for (const auto& [field, call] : group.body) {
    const MemberOrder order = field == "_id"
                                  ? (reads_document(call) ? MemberOrder::for_ties : MemberOrder::ignored)
                                  : kind_of_accumulator(call.first_name()).value_or(AccumulatorKind{}).order;
    if (order == MemberOrder::matters || (order == MemberOrder::for_ties && is_collated)) return false;
  }
  return true;
}

bool sorts(const Stage& stage) {
  return stage.name == "$sort" || (stage.name == "$setWindowFields" && !stage.body["sortBy"].empty());
}

Owned breaking_ties(Value pattern) { return bson::with(pattern, kOriginField, 1); }

// In a group's or a window's output.
Owned with_top_ties_broken(Value accumulators) {
  return map_children(accumulators, [](std::string_view field, Value call) -> Owned {
    if (field == "_id") return call;
    return map_children(call, [](std::string_view name, Value arguments) -> Owned {
      if (!one_of(name, {"$top", "$topN", "$bottom", "$bottomN"})) return arguments;
      return bson::with(arguments, "sortBy", breaking_ties(arguments["sortBy"]));
    });
  });
}

bool is_extreme(std::string_view field, Value call) {
  return field != "_id" && one_of(call.first_name(), {"$min", "$max"});
}

// Of values that a collation holds equal, one of the server's engines keeps the first and the other the last.
// So $min and $max compare each value along with its member's number.
Owned with_extremes_numbered(Value group) {
  return map_children(group, [](std::string_view field, Value call) -> Owned {
    if (!is_extreme(field, call)) return call;
    const Owned number = doc("$multiply", array({hidden_value(), call.first_name() == "$min" ? 1 : -1}));
    const Owned is_null = doc("$eq", array({null_if_missing("$$value"), nullptr}));
    const Owned numbered =
        doc("$cond", array({is_null, nullptr, doc({{"value", "$$value"}, {"number", number}})}));
    return doc(call.first_name(), doc("$let", doc({{"vars", doc("value", call.first())}, {"in", numbered}})));
  });
}

// The body of a $set that takes those numbers off again.
Owned extremes_of(Value group) {
  bson::DocumentBuilder values;
  for (const auto& [field, call] : group) {
    if (is_extreme(field, call)) values.add(field, null_if_missing(fmt::format("${}.value", field)));
  }
  return values.finish();
}

// While order matters, the hidden field holds a value that is different in each document and sorts as they
// should.
class TieBreaker {
 public:
  enum class Start { fresh, numbered };

  TieBreaker(const Catalog& catalog, Start start)
      : catalog_(catalog), carrying_(start == Start::numbered), sorted_(carrying_) {}

  TieBreaker& add_all(Rest stages, Ending ending) {
    for (size_t i = 0; i < stages.size(); ++i) add(stages.subspan(i), ending);
    return *this;
  }

  Owned finish(Ending ending) {
    if (ending == Ending::ordered) sort();
    drop();
    return finish_carrying();
  }

  Owned finish_carrying() { return pipeline_.finish(); }

 private:
  void add(Rest from_here, Ending ending) {
    const Stage& stage = from_here.front();
    const Rest rest = from_here.subspan(1);
    if (stage.name == "$documents") return add_row_wise(stage);
    const bool ordered = needs_order(from_here, ending, catalog_);
    // A filter goes first, where it can use an index.
    const bool leading = !carrying_ && stage.name == "$match";
    if (!ordered) drop();
    if (ordered && !leading) carry();
    if (stage.name == "$sort") {
      if (needs_sort(rest, ending, catalog_)) renumber(stage.body);
    } else if (stage.name == "$unionWith") {
      add_union(stage, rest, ending);
    } else if (stage.name == "$unwind" && ordered) {
      add_unwind(stage);
    } else if (is_join(stage)) {
      if (ordered && hides_order_of_matches(from_here)) make_room_for_position();
      for (const Stage& part : join_with_ties_broken(from_here, ending, catalog_)) add_row_wise(part);
    } else if (is_row_wise(stage) || !ordered) {
      add_row_wise(stage);
    } else {
      add_whole(stage, needs_order(rest, ending, catalog_));
    }
    if (const Owned sets = sorted_sets(stage); !sets.empty()) pipeline_.add(doc("$set", sets));
  }

  void add_row_wise(const Stage& stage) {
    carrying_ ? pipeline_.add_all(carrying_hidden(stage)) : pipeline_.add(stage.document());
  }

  // For the next $unwind. After a join, that is done before the join.
  void make_room_for_position() {
    if (!std::exchange(has_room_, true)) pipeline_.add(set_hidden(doc("of", hidden_value())));
  }

  void add_unwind(const Stage& stage) {
    Owned body = stage.body.is(bson::Type::string) ? doc("path", stage.body) : stage.body;
    if (!body["includeArrayIndex"].present()) {
      make_room_for_position();
      has_room_ = false;
      pipeline_.add(
          doc("$unwind", bson::with(body, "includeArrayIndex", fmt::format("{}.at", kOriginField))));
      return;
    }
    pipeline_.add(stage.document());
    pipeline_.add(set_hidden(
        doc({{"of", hidden_value()}, {"at", fmt::format("${}", body["includeArrayIndex"].as_string())}})));
  }

  void add_union(const Stage& stage, Rest rest, Ending ending) {
    // What follows decides how much of its own order the other pipeline has to keep.
    std::vector<Stage> stages = stages_of(stage.body["pipeline"]);
    const size_t own = stages.size();
    stages.insert(stages.end(), rest.begin(), rest.end());
    TieBreaker other(catalog_, Start::fresh);
    for (size_t i = 0; i < own; ++i) other.add(Rest(stages).subspan(i), ending);
    if (carrying_) {
      other.carry();
      other.pipeline_.add(set_hidden(doc({{"side", 1}, {"of", hidden_value()}})));
      pipeline_.add(set_hidden(doc({{"side", 0}, {"of", hidden_value()}})));
    } else {
      other.drop();
    }
    pipeline_.add(doc("$unionWith", bson::with(stage.body, "pipeline", other.finish_carrying())));
    sorted_ = false;
  }

  void add_whole(const Stage& stage, bool ordered_after) {
    if (stage.name == "$setWindowFields") return add_window(stage, ordered_after);
    sort();
    if (stage.name == "$limit" || stage.name == "$skip") return add_row_wise(stage);
    if (stage.name == "$densify") {
      pipeline_.add(stage.document())
          .add(set_hidden(doc({{"at", dense_position(stage)}, {"of", hidden_value()}})));
      sorted_ = false;
      return;
    }
    Owned body = concealing(stage.body);
    if (stage.name == "$group") body = with_top_ties_broken(body);
    const Owned extremes =
        stage.name == "$group" && catalog_.collation.present() ? extremes_of(body) : Owned();
    if (!extremes.empty()) {
      renumber(doc());
      body = with_extremes_numbered(body);
    }
    if (stage.name == "$bucketAuto" && body["output"].present()) {
      body = bson::with(body, "output", with_top_ties_broken(body["output"]));
    }
    if (stage.name == "$facet") {
      body = map_children(stage.body, [&](std::string_view /*name*/, Value facet) {
        return TieBreaker(catalog_, Start::numbered)
            .add_all(stages_of(facet), Ending::ordered)
            .finish(Ending::ordered);
      });
    }
    pipeline_.add(doc(stage.name, body));
    if (!extremes.empty()) pipeline_.add(doc("$set", extremes));
    carrying_ = sorted_ = false;
  }

  void add_window(const Stage& stage, bool ordered_after) {
    Owned body = concealing(stage.body);
    body = bson::with(body, "output", with_top_ties_broken(body["output"]));
    if (can_break_ties(stage)) {
      body = bson::with(body, "sortBy", breaking_ties(body["sortBy"]));
    } else {
      sort();
    }
    // The window may overwrite the fields that its rows are to be ordered by.
    if (ordered_after) {
      renumber(body["sortBy"]);
      pipeline_.add(set_hidden(doc(
          {{"in", doc("$ifNull", array({body["partitionBy"].present() ? body["partitionBy"] : Owned(nullptr),
                                        nullptr}))},
           {"of", hidden_value()}})));
    } else {
      pipeline_.add(set_hidden(hidden_value()));  // keeps the server from dropping our sort for the window's
    }
    pipeline_.add(doc(stage.name, body));
    sorted_ = false;
  }

  // Inside a document, an array sorts whole, as ordered keys do. _ids that only the collation holds equal go
  // by their bytes.
  void carry() {
    if (std::exchange(carrying_, true)) return;
    const Owned bytes = doc("$_internalKeyStringValue", doc("input", null_if_missing("$_id")));
    pipeline_.add(
        set_hidden(doc({{"id", "$_id"}, {"bytes", catalog_.collation.present() ? bytes : Owned()}})));
  }

  void drop() {
    if (std::exchange(carrying_, false)) pipeline_.add(doc("$unset", kOriginField));
    sorted_ = false;
  }

  void sort() {
    carry();
    if (!std::exchange(sorted_, true)) pipeline_.add(doc("$sort", doc(kOriginField, 1)));
  }

  void renumber(Value pattern) {
    // Left to itself the server would first cut a dotted field down to that path, which drops the scalars of
    // an array.
    if (any_field(pattern, [](const bson::Field& key) { return key.name != top_level(key.name); })) {
      pipeline_.add(set_hidden(
          doc({{"of", hidden_value()}, {"whole", sorted_values(bson::with(pattern, kOriginField, {}))}})));
    }
    const Owned so_far =
        doc({{"$count", doc()}, {"window", doc("documents", array({"unbounded", "current"}))}});
    pipeline_.add(doc("$setWindowFields",
                      doc({{"sortBy", breaking_ties(pattern)}, {"output", doc(kOriginField, so_far)}})));
    sorted_ = true;
  }

  const Catalog& catalog_;
  bson::ArrayBuilder pipeline_;
  bool has_room_ = false;
  bool carrying_;
  bool sorted_;  // documents come in the order of the hidden field
};

// How many of a join's inner stages pick the first few matches of each row, if per-document stages are all
// that follow. An index can stop after those, which a tie-break would prevent, so their ties are left to the
// server, unless the join is one that `delta` stores.
size_t length_of_first_few(const Stage& join, Rest inner) {
  auto stage = inner.begin();
  bool correlated = join.body["localField"].present();
  for (; stage != inner.end() && stage->name == "$match"; ++stage) {
    for (const bson::Field& variable : join.body["let"]) {
      correlated = correlated || refers_to(*stage, fmt::format("$${}", variable.name));
    }
  }
  for (const char* optional : {"$sort", "$skip"}) {
    stage += stage != inner.end() && stage->name == optional ? 1 : 0;
  }
  const bool limits = correlated && stage != inner.end() && stage->name == "$limit" &&
                      std::all_of(stage + 1, inner.end(), is_per_document);
  return limits && !split_lookup(join) ? stage + 1 - inner.begin() : 0;
}

}  // namespace

bool needs_order(Rest rest, Ending ending, const Catalog& catalog) {
  for (const Stage& stage : rest) {
    if (stage.name == "$group") return !ignores_order(stage, catalog);
    if (one_of(stage.scope(), std::array{Scope::limit, Scope::window, Scope::whole_input})) {
      return true;
    }
  }
  return ending == Ending::ordered;
}

bool needs_sort(Rest rest, Ending ending, const Catalog& catalog) {
  const auto next_sort = std::ranges::find_if(rest, sorts);
  return needs_order({rest.begin(), next_sort}, next_sort == rest.end() ? ending : Ending::unordered,
                     catalog);
}

Owned in_exact_order(Rest stages, const Catalog& catalog) {
  return TieBreaker(catalog, TieBreaker::Start::fresh)
      .add_all(stages, Ending::unordered)
      .finish(Ending::unordered);
}

Owned over_numbered(const Stage& stage, const Catalog& catalog) {
  TieBreaker tie_breaker(catalog, TieBreaker::Start::numbered);
  tie_breaker.add_all({&stage, 1}, Ending::unordered);
  return stage.name == "$densify" ? tie_breaker.finish(Ending::ordered) : tie_breaker.finish_carrying();
}

std::vector<Stage> join_with_ties_broken(Rest from_join, Ending ending, const Catalog& catalog) {
  Stage join = from_join.front();
  const bool unordered =
      hides_order_of_matches(from_join) && !needs_order(from_join.subspan(1), ending, catalog);
  // The order of $documents stays, and so does one that a MongoDB view asks for, if it could not be expanded.
  if (joined_name(join).empty() || std::ranges::any_of(catalog.resolve_joined(join).stages, sorts)) {
    return {join};
  }
  const bool has_no_array = join.name == "$lookup" && is_unwound_at_once(from_join);
  if (const std::vector<Stage> inner = stages_of(join.body["pipeline"]);
      !inner.empty() || (has_no_array && !unordered)) {
    const size_t kept = length_of_first_few(join, inner);
    const Ending wanted = unordered || kept > 0 ? Ending::unordered : Ending::ordered;
    const Owned ordered = TieBreaker(catalog, TieBreaker::Start::fresh)
                              .add_all(Rest(inner).subspan(kept), wanted)
                              .finish(wanted);
    join.body = bson::with(
        join.body, "pipeline",
        bson::ArrayBuilder().add_all(pipeline_of(Rest(inner).first(kept))).add_all(ordered).finish());
    return {join};
  }
  if (unordered) return {join};
  const std::string_view field = join.body["as"].as_string();
  const Owned by_id =
      doc("$sortArray", doc({{"input", fmt::format("${}", field)}, {"sortBy", doc("_id", 1)}}));
  return {join, {"$set", doc(field, by_id), join.position, join.shown_as}};
}

bool can_break_ties(const Stage& window) {
  return !find_operator(window.body["output"], {"$rank", "$denseRank", "$documentNumber", "$derivative",
                                                "$integral", "$linearFill", "range"});
}

Owned dense_partition(const Stage& densify) {
  if (densify.body["partitionByFields"].empty()) return {};
  const Owned position = dense_position(densify);
  std::vector<Value> parts = bson::elements_of(position);
  parts.pop_back();
  return bson::array_of(parts);
}

Owned dense_position(const Stage& densify) {
  bson::ArrayBuilder position;
  for (const bson::Field& field : densify.body["partitionByFields"]) {
    position.add(fmt::format("${}", field.value.as_string()));
  }
  return position.add(fmt::format("${}", densify.body["field"].as_string())).finish();
}

}  // namespace viewtide::plan
