#include "plan/target/write_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "bson/print.h"
#include "plan/analysis/disjoint.h"
#include "plan/analysis/row_shape.h"
#include "plan/rewrite/now_fields.h"
#include "plan/target/closing_merge.h"

namespace viewtide::plan {
namespace {

class WritePlanner {
 public:
  explicit WritePlanner(const config::View& view) : view_(view) {}

  WritePlan plan() && {
    plan_.reads_target = reads_target();
    owns_.inserts = merge_.inserts && !plan_.reads_target;
    if (plan_.reads_target) check_only_sets_fields();
    if (merge_.when_matched == WhenMatched::set) {
      own_assigned_paths();
    } else {
      plan_.now_fields = take_now_fields(plan_.stages);
      if (merge_.when_matched == WhenMatched::merge || !owns_.inserts) own_fields_of_rows();
    }
    check_owned_paths();
    plan_absent_row();
    owns_.has_bare_rows = owns_.inserts && owns_.has_fields() &&
                          std::ranges::none_of(owns_.paths, [&](const std::string& path) {
                            return always_gives(plan_.stages, path);
                          });
    find_reads();
    const bool is_plain = owns_.inserts && merge_.when_matched != WhenMatched::set;
    plan_.definition =
        bson::doc({{"closing", is_plain ? bson::Owned() : view_.closing},
                   {"keep", view_.when_absent.action == Action::keep ? bson::Owned(true) : bson::Owned()},
                   {"values", plan_.absent_row},
                   {"rows", owns_.filter}});
    return std::move(plan_);
  }

 private:
  using WhenMatched = ClosingMerge::WhenMatched;
  using Action = config::WhenAbsent::Action;

  [[noreturn]] void refuse(std::string_view reason) const {
    throw UsageError(fmt::format("{}: {}", view_.defined_at, reason));
  }

  // Monthly rows may be made from the daily rows beside them.
  bool reads_target() const {
    if (view_.has_own_cluster || !one_of(view_.target, view_.reads)) return false;
    return std::ranges::any_of(regions_read(view_.source, plan_.stages, {kWhole}), [&](const Region& region) {
      return region.collection == view_.target && !are_disjoint(region.filter, owns_.filter);
    });
  }

  // Whether each row goes back into the document that it was made from.
  bool returns_to_source() const {
    return plan_.reads_target && view_.target == view_.source &&
           std::ranges::all_of(view_.key,
                               [&](const std::string& field) { return shape_.passes_through(field); });
  }

  void check_only_sets_fields() {
    const bool keeps_the_rest = returns_to_source() && shape_.kept.contains(kWhole) && shape_.dropped.empty();
    if (!view_.closing["$merge"].present() ||
        (merge_.when_matched == WhenMatched::replace && !keeps_the_rest)) {
      refuse_with_pipeline(view_,
                           fmt::format("the pipeline reads {}, so replacing its documents would change the "
                                       "pipeline's own input, and it cannot also be the target in that way. "
                                       "Choose another `target`, or merge just the computed fields",
                                       view_.target.full_name()),
                           plan_.stages,
                           bson::doc({{"whenMatched", "merge"}, {"whenNotMatched", "discard"}}));
    }
    if (merge_.inserts && !returns_to_source()) {
      plan_.warnings.push_back(
          fmt::format("the pipeline reads {}, so a row that has no document there is discarded. "
                      "Inserting it would change the pipeline's own input",
                      view_.target.full_name()));
    }
  }

  void own_fields_of_rows() {
    owns_.replaces = merge_.when_matched == WhenMatched::replace && !plan_.reads_target;
    if (returns_to_source() && !shape_.has_unknown) {
      list_paths(shape_.computed);
      // The other fields only pass through, so local state has no need of them. `bucket` may find a row by
      // one.
      if (view_.strategy != config::Strategy::bucket) reshape_rows(copies_of(owns_.paths));
    } else if (shape_.is_listed()) {
      Paths names = top_levels_of(shape_.computed);
      names.merge(top_levels_of(shape_.kept));
      list_paths(names);
    } else if (plan_.reads_target) {
      refuse(fmt::format(
          "the pipeline reads {}, and does not name the fields that it writes there, so it may read "
          "what it writes. End it with a $project of the key and the computed fields",
          view_.target.full_name()));
    } else {
      owns_.kind = Ownership::Kind::produced_fields;
    }
  }

  void list_paths(const Paths& paths) {
    owns_.kind = Ownership::Kind::listed_fields;
    const Paths identity = owns_.identity();
    std::ranges::copy_if(paths, std::inserter(owns_.paths, owns_.paths.end()),
                         [&](const std::string& path) { return !covers(identity, path); });
  }

  static std::vector<Assignment> copies_of(const Paths& paths) {
    std::vector<Assignment> copies;
    copies.reserve(paths.size());
    for (const std::string& path : paths) copies.push_back({path, "$" + path});
    return copies;
  }

  // Ends the pipeline with a stage that gives the key and these fields.
  void reshape_rows(const std::vector<Assignment>& fields) {
    std::vector<Assignment> all = copies_of(outermost({view_.key.begin(), view_.key.end()}));
    std::erase_if(all, [&](const Assignment& field) { return covers(owns_.paths, field.path); });
    std::ranges::copy_if(fields, std::back_inserter(all),
                         [&](const Assignment& field) { return owns_.paths.contains(field.path); });
    plan_.stages.push_back({"$replaceWith", nest(all), plan_.stages.size() + 1, "the closing $merge"});
  }

  void own_assigned_paths() {
    Paths paths;
    for (const auto& [path, value] : merge_.assignments) {
      if (covers(owns_.identity(), path) && field_path(value) != path) {
        refuse(
            fmt::format("`whenMatched` changes `{}`, by which the document is found; leave that out", path));
      }
      paths.insert(path);
    }
    list_paths(paths);
    take_assigned_now_fields();
    reshape_rows(merge_.assignments);
    Paths unwritten = top_levels_of(shape_.computed);
    std::erase_if(unwritten, [&](const std::string& name) {
      return overlaps(paths, name) || overlaps(owns_.identity(), name);
    });
    if (owns_.inserts && !unwritten.empty()) {
      plan_.warnings.push_back(
          fmt::format("a new document gets its key and what `whenMatched` sets. $merge would "
                      "insert the row itself, with {}; set that in `whenMatched` to keep it",
                      quoted_list({unwritten.begin(), unwritten.end()})));
    }
  }

  // A path is one if it is set to $$NOW, or to a field of the row that is one.
  void take_assigned_now_fields() {
    std::vector<Stage> fixed = plan_.stages;
    const std::vector<std::string> of_rows = take_now_fields(fixed);
    const auto is_copy = [&](bson::Value value) { return one_of(field_path(value).value_or(""), of_rows); };
    const bool only_copied = std::ranges::none_of(merge_.assignments, [&](const Assignment& field) {
      return !is_copy(field.value) &&
             !overlapping({of_rows.begin(), of_rows.end()}, paths_read_by_expression(field.value)).empty();
    });
    if (only_copied) plan_.stages = std::move(fixed);
    for (auto& [path, value] : merge_.assignments) {
      if (value.as_string() != "$$NOW" && !(only_copied && is_copy(value))) continue;
      plan_.now_fields.push_back(path);
      value = bson::literal(bson::Owned(Date()));
    }
  }

  void check_owned_paths() const {
    if (owns_.paths.size() > kMostOwnedPaths) {
      refuse("a view can own at most 10000 fields; use whenMatched: 'replace'");
    }
    if (owns_.kind == Ownership::Kind::listed_fields && owns_.paths.empty() && !owns_.inserts &&
        !owns_.replaces) {
      refuse(fmt::format(
          "the pipeline sets no field but the key, and inserts nothing, so {} cannot {}be the target. "
          "Compute a field, or choose another `target`",
          view_.target.full_name(), plan_.reads_target ? "also " : ""));
    }
    for (const std::string& path : owns_.paths) {
      const std::string dotted = "." + path + ".";
      if (dotted.find("..") == std::string::npos && dotted.find(".$") == std::string::npos) continue;
      refuse(fmt::format("`{}` is not a path that can be written", shortened(path, 60)));
    }
  }

  void plan_absent_row() {
    if (view_.when_absent.action != Action::give_values) return;
    const std::vector<Assignment> values = flatten(view_.when_absent.values);
    Paths given;
    for (const auto& [path, value] : values) {
      const bool is_owned =
          owns_.kind == Ownership::Kind::listed_fields ? covers(owns_.paths, path) : !path.empty();
      if (!is_owned || overlaps(owns_.identity(), path) || overlaps(given, path) || path.starts_with('$')) {
        refuse(fmt::format("`when_absent` gives a value to `{}`, which is not {}", shortened(path, 60),
                           owns_.paths.empty() ? "a field that it can set"
                                               : "among the view's fields: " +
                                                     quoted_list({owns_.paths.begin(), owns_.paths.end()})));
      }
      given.insert(path);
    }
    plan_.absent_row = nest(values);
    if (owns_.kind == Ownership::Kind::produced_fields) owns_.paths = top_levels_of(given);
  }

  void find_reads() {
    if (view_.has_own_cluster) return;
    Paths needed = owns_.reach();
    needed.merge(owns_.identity());
    std::vector<Region>& reads = plan_.footprint.reads;
    reads = regions_read(view_.source, plan_.stages, needed);
    if (view_.watermark) reads.push_back({view_.source, reads.back().filter, {view_.watermark->field}});
    for (const auto& [name, watermark] : view_.joined_watermarks) {
      reads.push_back({name, {}, {watermark.field}});
    }
    if (plan_.reads_target) check_no_feedback();
    // Which documents there are decides what it writes.
    if (!owns_.inserts) reads.push_back({view_.target, owns_.filter, {"_id"}});
  }

  void check_no_feedback() const {
    Paths read;
    for (const Region& region : plan_.footprint.reads) {
      if (plan_.footprint.can_change(region)) read.insert(region.paths.begin(), region.paths.end());
    }
    const std::vector<std::string> looped = overlapping(owns_.paths, read);
    if (looped.empty()) return;
    const std::vector<Stage> stages = stages_of(view_.pipeline);
    if (read.contains(kWhole)) {
      refuse(fmt::format(
          "the pipeline reads whole documents of {}, as $$ROOT does, and so also {}, which it writes. "
          "Each refresh would change its own input. Start with {{ $unset: {} }}, or name the fields "
          "that it needs in a $project, also in a $lookup's own pipeline",
          view_.target.full_name(), quoted_list(looped), bson::to_brief_text(bson::array_of(looped))));
    }
    refuse_if_it_skips_done_documents(looped);
    bson::DocumentBuilder renamed;
    for (const std::string& path : owns_.paths) {
      std::string name = path;
      std::ranges::replace(name, '.', '_');
      const bson::Value written = view_.closing["$merge"]["whenMatched"].first().first().at_path(path);
      renamed.add(overlaps(read, path) ? "computed_" + name : path,
                  written.present() ? bson::Owned(written) : "$$new." + path);
    }
    refuse_with_pipeline(
        view_,
        fmt::format("the pipeline reads {} of {} and also writes it, so each refresh would change "
                    "its own input. Write the result to another field",
                    quoted_list(looped), view_.target.full_name()),
        stages, bson::doc("whenMatched", bson::array({bson::doc("$set", renamed.finish())})));
  }

  // As { $match: { tax: { $exists: false } } } does, before `tax` is set.
  void refuse_if_it_skips_done_documents(const std::vector<std::string>& looped) const {
    std::vector<Stage> stages = stages_of(view_.pipeline);
    const bson::Owned filter = take_leading_conditions(stages, [&](const bson::Owned& condition) {
      const bson::Value test = condition.first();
      return one_of(condition.first_name(), looped) &&
             (test.is_nullish() || test == bson::doc("$exists", false));
    });
    const bool still_loops =
        std::ranges::any_of(regions_read(view_.source, stages, owns_.paths),
                            [&](const Region& region) { return plan_.footprint.can_change(region); });
    if (filter.empty() || still_loops) return;
    refuse_with_pipeline(
        view_,
        fmt::format("the filter {} skips what the job has written, so each refresh would change its own "
                    "input. A view needs no such filter, since it reads only what has changed",
                    bson::to_brief_text(filter)),
        stages, {});
  }

  const config::View& view_;
  ClosingMerge merge_ = ClosingMerge::of(view_);
  WritePlan plan_{
      .stages = stages_of(view_.pipeline),
      .footprint = {.target = view_.target, .owns = {.filter = view_.owns_rows, .key = view_.key}}};
  Ownership& owns_ = plan_.footprint.owns;
  RowShape shape_ = RowShape::of(plan_.stages);
};

}  // namespace

WritePlan WritePlan::of(const config::View& view) { return WritePlanner(view).plan(); }

}  // namespace viewtide::plan
