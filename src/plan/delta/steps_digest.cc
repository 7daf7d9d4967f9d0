#include "plan/delta/steps_digest.h"

#include "base/hash.h"
#include "bson/builder.h"

// Each struct is taken apart by a structured binding, so that a new member does not compile until it is here.
namespace viewtide::plan {
namespace {

using bson::Owned;

// Unlike an array, this keeps the place of a value that is missing.
Owned tuple(std::initializer_list<Owned> members) {
  bson::ArrayBuilder all;
  for (const Owned& member : members) all.add(bson::array({member}));
  return all.finish();
}

template <typename Number>
Owned encoded(std::optional<Number> number) {
  return number ? Owned(static_cast<int64_t>(*number)) : Owned();
}

Owned encoded(const Group& group) {
  const auto& [lone_key_field, spells_key, accumulators] = group;
  bson::ArrayBuilder all;
  for (const auto& [field, name, only_counted, is_collated, argument, constant, most, sort_by,
                    sort_argument] : accumulators) {
    all.add(tuple(
        {field, name, only_counted, is_collated, argument, constant, encoded(most), sort_by, sort_argument}));
  }
  return tuple({"group", lone_key_field, spells_key, all.finish()});
}

Owned encoded(const Partitions& partitions) {
  const auto& [identity, pipeline, key_of_nothing, spanned_path, limit, keeps_order] = partitions;
  const auto [skip, most] = limit.value_or(Partitions::Limit{});
  return tuple({"partitions", static_cast<int32_t>(identity), pipeline, key_of_nothing, spanned_path,
                limit.has_value(), skip, most, keeps_order});
}

Owned encoded(const Window& window) {
  const auto& [rows, width, sorted_path, running, pipeline, keeps_order] = window;
  return tuple({"window", rows, width ? Owned(*width) : Owned(), sorted_path,
                static_cast<int64_t>(running.size()), pipeline, keeps_order});
}

Owned encoded(const Skip& skip) {
  const auto& [count, keeps_order] = skip;
  return tuple({"skip", count, keeps_order});
}

Owned encoded(const Facets& facets) {
  const auto& [names, facet_of_branch] = facets;
  return tuple({"facets", bson::array_of(names), bson::array_of(facet_of_branch)});
}

Owned encoded(const Clock& clock) {
  const auto& [expression, slack] = clock;
  return tuple({"clock", expression, slack ? Owned(*slack) : Owned()});
}

Owned encoded(const JoinKey& key) {
  const auto& [any, path] = key;
  return tuple({static_cast<int32_t>(any), path});
}

Owned encoded(const JoinInput& input) {
  const auto& [key, makes_bindings] = input;
  return tuple({"join input", encoded(key), makes_bindings});
}

Owned encoded(const Join& join) {
  const auto& [left, key, gives, as, is_uncorrelated] = join;
  return tuple(
      {"join", static_cast<int64_t>(left), key ? encoded(*key) : Owned(), static_cast<int32_t>(gives), as});
}

Owned encoded(const ServerJoin& join) {
  const auto& [local_path, foreign_path, bounds, dirties_every_row, input] = join;
  bson::ArrayBuilder all;
  for (const auto& [operand, is_upper, is_strict] : bounds) {
    all.add(tuple({static_cast<int64_t>(operand), is_upper, is_strict}));
  }
  return tuple({"server join", local_path, foreign_path, all.finish(), dirties_every_row,
                static_cast<int64_t>(input)});
}

Owned encoded(const Output& /*output*/) { return tuple({"output"}); }

Owned encoded(const Step& step) {
  const auto& [input, upstream, op, labels, pipeline, probes, sort_position, sort_by, branch, root, side,
               feeds_server_join, feeds_facets, facet, runs, is_run_by_another] = step;
  const auto [rank, number] = branch.value_or(Step::Branch{});
  return tuple({encoded(input), static_cast<int64_t>(upstream), static_cast<int64_t>(op), pipeline,
                bson::array_of(probes), sort_position, sort_by, branch.has_value(), int32_t{rank},
                int32_t{number}, static_cast<int64_t>(root),
                side ? Owned(static_cast<int64_t>(side->join)) : Owned(), encoded(feeds_server_join),
                encoded(feeds_facets), is_run_by_another});
}

}  // namespace

std::string digest_of(const Steps& steps) {
  std::string digests;
  for (const Step& step : steps.steps) digests += digest(encoded(step).bytes());
  for (const auto& [label, kind] : steps.operators) {
    digests += digest(std::visit([](const auto& op) { return encoded(op); }, kind).bytes());
  }
  for (const Clock& clock : steps.clocks) digests += digest(encoded(clock).bytes());
  return to_hex(digest(digests));
}

}  // namespace viewtide::plan
