#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "bson/value.h"
#include "plan/join_key.h"
#include "plan/stage.h"

// The `delta` strategy's plan: row-wise steps, which the server evaluates, and the keyed operators between
// them.
namespace viewtide::plan {

// Where a row carries its origin past stages that change _id.
constexpr std::string_view kOriginField = "_viewtide_origin_5c1e";

// Where a joined document carries what it takes from the rows that it matches. See rewrite/per_binding.h.
constexpr std::string_view kBindingField = "_viewtide_binding_5c1e";

// See Window.
constexpr std::string_view kRunField = "_viewtide_run_5c1e";

// The id of the binding that a row, or a key of a group or a partition, belongs to. Empty if there is none.
inline std::string binding_of(bson::Value value) {
  return std::string((value[kBindingField].present() ? value : value["_id"])[kBindingField]["id"].bytes());
}

// The variable that stands for $$NOW, which the server does not let a client bind.
constexpr std::string_view kInstantName = "viewtide_now";
constexpr std::string_view kInstant = "$$viewtide_now";

struct Accumulator {
  std::string field;
  std::string name;           // "$sum"; one of accumulators.def
  bool only_counted = false;  // later stages take nothing of a set but its $size
  bool is_collated = false;   // it compares its values, and the view has a collation
  // The argument: a field of the evaluated document, or else the same constant for every member.
  std::string argument;
  bson::Owned constant;
  std::optional<int64_t> most;  // its `n`
  // For $top and $bottom: the pattern, and the evaluated field that holds what it sorts by.
  bson::Owned sort_by;
  std::string sort_argument;
};

// Takes evaluated documents of the form { _id: origin, key: ..., <arguments> }.
struct Group {
  // Set for a key like { a: '$x' }, where the server turns a missing value into null. Wider keys leave it
  // out.
  std::string lone_key_field;
  // Under a collation, the first accumulator gives the _id as the first member spells it.
  bool spells_key = false;
  std::vector<Accumulator> accumulators;
};

// Takes { _id: origin, key: partition, row: ... }, stores the rows, and works out the result of each changed
// partition again from all of its rows. A member with an `instant` counts as changed whenever that is.
struct Partitions {
  // What tells the rows of a result apart, from one computation to the next.
  enum class Identity {
    member,     // each row comes from one member
    partition,  // each partition gives one row
    value,      // a value that the pipeline gives; there is only one partition
    position,   // an array that the pipeline gives, which starts with the elements of the partition's key
  };
  // $limit needs no server.
  struct Limit {
    int64_t skip = 0;
    int64_t most = 0;
  };

  Identity identity = Identity::member;
  // From members in their order, numbered in kOriginField, to { _id: identity, row: ... }.
  bson::Owned pipeline;
  // The partition that gets the rows which the pipeline gives if there is no member at all. Missing if it
  // gives none.
  bson::Owned key_of_nothing;
  // A path whose least and greatest value among all members each partition depends on. The pipeline gets
  // those as two more rows, { kOriginField: null, extreme: ... }.
  std::string spanned_path;
  std::optional<Limit> limit;
  bool keeps_order = false;  // a later stage depends on the order of the rows
};

// A $setWindowFields in which a row's result depends only on the rows near it, and on running totals. Takes
// { _id: origin, key: partition, row: ... }.
struct Window {
  // How far any frame reaches, to either side: in rows, and in values of the sorted path.
  int64_t rows = 0;
  std::optional<double> width;
  std::string sorted_path;

  // An output whose frame is all rows up to the current one.
  struct Running {
    std::string field;
    bool is_sum = false;  // or else $min or $max
  };
  std::vector<Running> running;

  // From runs of members, numbered in kOriginField, to { _id: number, row: ..., arguments: ... }, with the
  // arguments of the running outputs. Each member has { run: ... } in kRunField. One that also has `seeds`
  // there gives those as its arguments.
  bson::Owned pipeline;
  bool keeps_order = false;
};

// A $skip with no $limit. Takes { _id: origin, row: ... }.
struct Skip {
  int64_t count = 0;
  bool keeps_order = false;
};

// Puts the results of a $facet's pipelines together. Takes { _id: origin, row: ... }.
struct Facets {
  std::vector<std::string> names;
  std::vector<int32_t> facet_of_branch;  // for each of its steps, an index into `names`
};

// Stores the rows that come to a $lookup, as the left side of a Join. Takes { _id: origin, key: ..., row: ...
// }.
struct JoinInput {
  JoinKey key;
  // Its rows are joined by their binding, which is their key and `key.vars`. Each distinct binding is a left
  // row of another Join, which gives `matches`.
  bool makes_bindings = false;
};

// Stores the joined documents, and puts them together with the rows of a JoinInput. Takes
// { _id: origin, key: ..., row: ... }.
struct Join {
  enum class Gives {
    arrays,          // each left row, with its matches in `as`
    pairs,           // each left row once for each match, with that in `as`
    pairs_or_alone,  // the same, but a row with no match stays, with []
    matches,         // each match of each binding, with that in kBindingField
  };

  size_t left = 0;
  std::optional<JoinKey> key;  // or else its members carry a binding
  Gives gives = Gives::arrays;
  std::string as;
  bool is_uncorrelated = false;  // for people: every row has the same matches
};

// The joined side of a join that the server carries out. Takes { _id: origin, exact: ..., any: ..., row: ...
// }. A row's probe has `exact` and `any` too, and can match only if `exact` is equal and the two `any` have a
// value in common.
struct ServerJoin {
  // The rest of a path that leads from `any` to its values.
  std::string local_path;
  std::string foreign_path;
  // Comparisons that a match must pass too. A document's `range` has a value for each. That of a probe has
  // the row's operands, which several may share.
  struct Bound {
    size_t operand = 0;
    bool is_upper = false;  // the row's operand is the lesser
    bool is_strict = false;
  };
  std::vector<Bound> bounds;
  bool dirties_every_row = false;  // there is no equality or range to go by
  size_t input = 0;
};

// Takes { _id: origin, row: ... }, and holds the rows that the target should have.
struct Output {};

struct Operator {
  std::string stage;  // the user's, for people: "$group (stage 2)"
  std::variant<Group, Partitions, Window, Skip, Facets, JoinInput, Join, ServerJoin, Output> kind;
};

// Row-wise stages, which the server evaluates, on their way to an operator.
struct Step {
  // It reads one of the catalog's inputs, where an origin is a document's _id; or else the rows of an earlier
  // operator, which bring their origin along in kOriginField.
  std::optional<size_t> input;
  size_t upstream = 0;
  size_t op = 0;

  std::vector<std::string> stages;  // the user's, for people
  bson::Owned pipeline;  // as the server gets them; missing when rows can go straight to the operator
  // For a step that joins or reads the clock. Each gives { _id: origin, <number of a ServerJoin>: probe,
  // t<number of a Clock>: [boundary, ...], ... }, also for rows that a later stage drops.
  std::vector<bson::Owned> probes;

  // For a step that feeds a $limit and has stages after its $sort. The server stops evaluating those once it
  // has enough rows, so an input on which they fail matters only if its place is early enough. This gives
  // that place: { _id: origin, order: ... }.
  bson::Owned sort_position;

  // Members are in the order of their rank, their `order` field as `sort_by` has it, their branch and their
  // origin. $unionWith gives an operator several steps, its branches; those under one $sort share a rank.
  bson::Owned sort_by;
  struct Branch {
    uint16_t rank = 0;
    uint16_t number = 0;
  };
  std::optional<Branch> branch;

  // Rows that come through Joins keep the origin of their left row at the front of their own. This is the
  // step that read those origins, which may be this one.
  size_t root = 0;

  // The Join whose right side it helps to work out. A failure here is that of the left rows that meet it.
  struct Side {
    enum class MetBy { binding, every_row, unknown };

    size_t join = 0;
    MetBy met_by = MetBy::unknown;
  };
  std::optional<Side> side;

  // The ServerJoin that it helps to follow. Its failures are then no fault of the view's, which may never
  // meet them.
  std::optional<size_t> feeds_server_join;

  // Each pipeline of a $facet reads the stages before it by steps of its own. This is the Facets that they
  // lead to.
  std::optional<size_t> feeds_facets;
  std::string facet;  // for people: the pipeline whose first step this is

  // Steps that differ only in what their operators take are run as one, by the first of them. Its pipeline
  // then gives { _id: origin, <number of a step>: what that step would have given, ... }, and its ledger is
  // theirs too.
  std::vector<size_t> runs;  // all of those, itself included; empty if it runs alone
  bool is_run_by_another = false;
};

// A value that depends on the clock alone. Steps probe it with boundaries: the values of it at which a row's
// result may change.
struct Clock {
  bson::Owned expression;       // over kInstant
  std::optional<double> slack;  // for boundaries that are calculated: how far off they may be

  bool operator==(const Clock&) const = default;
};

// Both lists are in an order in which they can run: an operator's steps are adjacent, and come after all that
// they read or probe. The last operator is the Output. Numbers are part of the stored keys, so
// local state goes by a digest of all this.
struct Steps {
  std::vector<Step> steps;
  std::vector<Operator> operators;
  std::vector<Clock> clocks;
  std::vector<Stage> server_joins;  // the joins that the server carries out, which need indexes
  std::string digest;               // of the rest: local state is good for this one alone
};

// Joins are stored where they can be, unless the data has turned out not to allow that.
enum class JoinsRun { stored, on_server };

}  // namespace viewtide::plan
