#include "plan/analysis/costs.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace viewtide::plan {
namespace {

class CostOfOperator {
 public:
  explicit CostOfOperator(const Catalog& catalog) : catalog_(catalog) {}

  Cost operator()(const Group& group) const {
    const bool collects = std::ranges::any_of(group.accumulators, [](const Accumulator& accumulator) {
      return one_of(accumulator.name, {"$push", "$addToSet"}) && !accumulator.only_counted;
    });
    return {.text = collects ? "its old and its new group, with their arrays" : "its old and its new group"};
  }

  Cost operator()(const Partitions& partitions) const {
    using Identity = Partitions::Identity;
    if (partitions.limit) {
      return {.text = fmt::format("a read of the first {} stored rows",
                                  static_cast<uint64_t>(partitions.limit->skip) +
                                      static_cast<uint64_t>(partitions.limit->most))};
    }
    if (partitions.identity == Identity::value) {
      return {.text = "all rows that it takes, recomputed", .is_cliff = true};
    }
    return {.text = fmt::format("all rows of its old and its new {}, recomputed",
                                partitions.identity == Identity::partition ? "group" : "partition"),
            .is_cliff = true};
  }

  Cost operator()(const Window& window) const {
    return {.text = window.running.empty() ? "the rows whose frames hold it"
                                           : "its own row and the later ones of its partition"};
  }

  Cost operator()(const Skip& skip) const {
    return {.text = fmt::format("a read of the first {} stored keys", skip.count)};
  }
  Cost operator()(const Facets& /*facets*/) const { return {.text = "the one row"}; }
  Cost operator()(const JoinInput& /*input*/) const { return {}; }
  Cost operator()(const Output& /*output*/) const { return {}; }

  Cost operator()(const Join& join) const {
    if (join.gives == Join::Gives::matches) return {};
    if (join.is_uncorrelated) {
      return {.text = "every row, from local state, if the result of its pipeline changes", .is_cliff = true};
    }
    return {.text = join.gives == Join::Gives::arrays
                        ? "the rows that it matches, each with its array, from local state"
                        : "the pairs that it is part of, from local state"};
  }

  Cost operator()(const ServerJoin& join) const {
    const std::string from = catalog_.inputs[join.input].name.full_name();
    if (join.dirties_every_row) {
      return {.text = fmt::format("every row, if it is in {}, since the join has no equality to go by", from),
              .is_cliff = true};
    }
    return {.text = fmt::format(
                "the rows that it matches, each with all its matches, which the server reads again from {}",
                from),
            .is_cliff = true};
  }

 private:
  const Catalog& catalog_;
};

}  // namespace

std::vector<Cost> costs_of(const Steps& steps, const Catalog& catalog) {
  std::vector<Cost> costs;
  const auto add = [&](Cost cost) {
    if (!cost.text.empty() && !one_of(cost, costs)) costs.push_back(std::move(cost));
  };
  for (const Step& step : steps.steps) {
    for (const std::string& stage : step.stages) {
      if (std::ranges::count(steps.operators, stage, &Operator::stage) == 0) {
        add({stage, step.input ? "that document" : "the rows that it has changed"});
      }
    }
    const Operator& op = steps.operators[step.op];
    Cost cost = std::visit(CostOfOperator(catalog), op.kind);
    cost.stage = op.stage;
    add(std::move(cost));
  }
  return costs;
}

}  // namespace viewtide::plan
