#include "plan/target/view_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "plan/target/write_plan.h"

namespace viewtide::plan {
namespace {

class ViewGraph {
 public:
  explicit ViewGraph(std::vector<config::View> views) {
    for (config::View& view : views) {
      Footprint footprint = WritePlan::of(view).footprint;
      // A clash in one tenant must not stop the others. There the second view to claim the target fails.
      if (!view.is_tenants()) {
        for (const size_t other : writers_[view.target]) check_apart(view, footprint, nodes_[other]);
      }
      writers_[view.target].push_back(nodes_.size());
      nodes_.push_back({std::move(view), std::move(footprint)});
    }
  }

  std::vector<config::View> in_order() && {
    for (Node& node : nodes_) place(node);
    return std::move(ordered_);
  }

 private:
  struct Node {
    config::View view;
    Footprint footprint;
    bool is_placed = false;
  };

  static void check_apart(const config::View& view, const Footprint& footprint, const Node& other) {
    if (const auto overlap = footprint.overlap_with(other.footprint)) {
      throw UsageError(fmt::format("{}: views `{}` and `{}` both write {}", view.defined_at, other.view.name,
                                   view.name, *overlap));
    }
  }

  void place(Node& node) {
    if (node.is_placed) return;
    config::View& view = node.view;
    const bool is_cycle = one_of(view.name, path_);
    path_.push_back(view.name);
    if (is_cycle) throw UsageError(fmt::format("{}: {}", view.defined_at, describe_loop(path_)));
    std::vector<mongo::Namespace> inputs = view.reads;
    inputs.push_back(view.target);
    for (const mongo::Namespace& input : inputs) {
      for (const size_t index : writers_[input]) {
        Node& writer = nodes_[index];
        if (&writer == &node || one_of(writer.view.name, view.upstream_views) ||
            !node.footprint.depends_on(writer.footprint)) {
          continue;
        }
        place(writer);
        view.upstream_views.push_back(writer.view.name);
        if (input == view.source && writer.footprint.owns.inserts) view.source_view = writer.view.name;
      }
    }
    path_.pop_back();
    node.is_placed = true;
    ordered_.push_back(view);
  }

  std::vector<Node> nodes_;
  std::map<mongo::Namespace, std::vector<size_t>> writers_;
  std::vector<std::string> path_;
  std::vector<config::View> ordered_;
};

}  // namespace

std::string describe_loop(const std::vector<std::string>& names) {
  return fmt::format(
      "views read one another in a cycle ({}), so each refresh would change its own input. Have one of them "
      "compute "
      "its fields from the application's own, or write to a collection of its own",
      join(names, " reads "));
}

config::Config link_views(config::Config config) {
  config.views = ViewGraph(std::move(config.views)).in_order();
  return config;
}

}  // namespace viewtide::plan
