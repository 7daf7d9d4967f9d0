#include "plan/analysis/paths_read.h"

#include <map>

#include "base/text.h"

// The stages are walked from the last to the first. Each turns the paths that are needed of its output into
// those that are needed of its input.
namespace viewtide::plan {
namespace {

// Where the uses of each variable are gathered.
using Variables = std::map<std::string, Paths*, std::less<>>;

// Stands for an array of which only the length matters, so that counting joined documents reads none of their
// other fields.
const Paths kOnlyLength{"_id"};
const Paths kAll{kWhole};

void add_below(std::string_view path, const Paths& needed, Paths& read) {
  constexpr size_t kMostTracked = 64;  // each stage could multiply them
  for (const std::string& rest : needed.empty() || needed.size() > kMostTracked ? kAll : needed) {
    read.insert(joined_path(path, rest));
  }
}

Paths united(Paths some, const Paths& more) {
  some.insert(more.begin(), more.end());
  return some;
}

// Gathers what expressions and queries read of one stage's input.
class InputReader {
 public:
  InputReader(Paths& read, Variables variables) : read_(read), variables_(std::move(variables)) {
    variables_.try_emplace("CURRENT", &read);
    variables_.try_emplace("ROOT", &read);
  }

  // `needed` are the paths of its value that matter.
  void expression(bson::Value value, const Paths& needed) {
    const std::string_view name = value.first_name();
    if (value.is(bson::Type::string)) return reference(value.as_string(), needed);
    if (value.is(bson::Type::document) && name.starts_with('$')) return operation(name, value, needed);
    for (const auto& [field, child] : value) {
      if (field == "sortBy") sort_pattern(child);
      expression(child, value.is(bson::Type::array) ? needed : relative_to(needed, field));
    }
  }

  void query(bson::Value conditions) {
    for (const auto& [name, test] : conditions) {
      if (one_of(name, {"$and", "$or", "$nor"})) {
        for (const bson::Field& part : test) query(part.value);
      } else if (name == "$expr") {
        expression(test, kAll);
      } else if (!name.starts_with('$')) {
        condition(name, test);
      } else if (!one_of(name, {"$comment", "$sampleRate"})) {
        read_.insert(kWhole);
      }
    }
  }

  void sort_pattern(bson::Value pattern) {
    for (const bson::Field& key : pattern) condition(key.name, {});
  }

  // Reads the expressions of `let` or `vars` for what `body` takes of them.
  void with_variables(bson::Value bindings, const std::function<void(const Variables&)>& body) {
    std::map<std::string_view, Paths> uses;
    Variables inner = variables_;
    for (const bson::Field& variable : bindings) inner[std::string(variable.name)] = &uses[variable.name];
    body(inner);
    for (const auto& [name, value] : bindings) expression(value, uses[name]);
  }

 private:
  void reference(std::string_view text, const Paths& needed) {
    if (!text.starts_with('$')) return;
    const std::string path =
        text.starts_with("$$") ? std::string(text.substr(2)) : joined_path("CURRENT", text.substr(1));
    const std::string_view variable = top_level(path);
    if (const auto uses = variables_.find(variable); uses != variables_.end()) {
      add_below(std::string_view(path).substr(std::min(path.size(), variable.size() + 1)), needed,
                *uses->second);
    }
  }

  void operation(std::string_view name, bson::Value whole, const Paths& needed) {
    const bson::Value operands = whole.first();
    if (name == "$literal") return;
    if (name == "$size") return expression(operands, kOnlyLength);
    if (name == "$mergeObjects") return expression(operands, needed);
    if (name == "$map" || name == "$filter") return for_each_element(name, operands, needed);
    if (name == "$let") {
      return with_variables(operands["vars"], [&](const Variables& inner) {
        InputReader(read_, inner).expression(operands["in"], needed);
      });
    }
    if (name == "$getField" && !operands["input"].present()) read_.insert(kWhole);
    // These give their first operand, or elements of it.
    const bool selects =
        one_of(name, {"$first", "$last", "$arrayElemAt", "$slice"}) ||
        (name == "$ifNull" && operands.count() == 2 && operands["1"].is_container() && operands["1"].empty());
    if (!selects) return expression(operands, kAll);
    if (!operands.is(bson::Type::array)) return expression(operands, needed);
    for (const auto& [index, operand] : operands) expression(operand, index == "0" ? needed : kAll);
  }

  void for_each_element(std::string_view name, bson::Value operands, const Paths& needed) {
    Paths uses = name == "$map" ? kOnlyLength : united(kOnlyLength, needed.empty() ? kAll : needed);
    Variables inner = variables_;
    inner[std::string(operands["as"].present() ? operands["as"].as_string() : "this")] = &uses;
    InputReader(read_, inner)
        .expression(operands[name == "$map" ? "in" : "cond"], name == "$map" ? needed : kAll);
    expression(operands["input"], uses);
    expression(operands["limit"], kAll);
  }

  // A number in the path may be a position in an array.
  void condition(std::string_view path, bson::Value test) {
    const bson::Value compared =
        test.count() == 1 && one_of(test.first_name(), {"$eq", "$ne"}) ? test.first() : test;
    bool only_length = (compared.is(bson::Type::array) && compared.empty()) ||
                       (test.count() == 1 && test["$size"].present());
    if (path.ends_with(".0") && test.count() == 1 && test["$exists"].present()) only_length = true;
    while (has_position(path)) path = path.substr(0, path.rfind('.'));
    add_below(path, only_length ? kOnlyLength : kAll, read_);
  }

  Paths& read_;
  Variables variables_;
};

// What an $unset or an excluding $project lists.
Paths removed_by(const Stage& stage) {
  Paths removed;
  if (stage.name == "$unset") {
    std::ranges::copy(unset_paths(stage), std::inserter(removed, removed.end()));
    return removed;
  }
  for (const auto& [path, value] : flatten(stage.body)) {
    if (!value.is_truthy()) removed.insert(path);
  }
  return removed;
}

class PipelineReader {
 public:
  // With a catalog, it looks through MongoDB views, and counts the shapes that the result takes from its
  // input.
  PipelineReader(std::string database, const Catalog* catalog)
      : database_(std::move(database)), catalog_(catalog) {}

  void read(const mongo::Namespace& collection, std::span<const Stage> own, Paths needed,
            Variables variables) {
    std::optional<Catalog::Resolved> resolved;
    if (catalog_ != nullptr && catalog_->has(collection)) resolved = catalog_->resolve(collection);
    std::vector<Stage> stages = resolved ? resolved->stages : std::vector<Stage>();
    stages.insert(stages.end(), own.begin(), own.end());

    variables.erase("CURRENT");
    variables.erase("ROOT");
    needed = before(stages, std::move(needed), variables);
    needed.insert("_id");  // it breaks ties
    const bool filters = !stages.empty() && stages.front().name == "$match";
    regions_.push_back({resolved ? catalog_->inputs[resolved->input].name : collection,
                        filters ? stages.front().body : bson::Owned(), outermost(needed),
                        dropped_unread(stages)});
  }

  Paths before(std::span<const Stage> stages, Paths needed, const Variables& variables) {
    for (; !stages.empty(); stages = stages.first(stages.size() - 1)) {
      const Stage& stage = stages.back();
      if (!stage.body.present()) continue;  // it marks the start of a facet
      Paths read;
      InputReader input(read, variables);
      add_shapes(stage, read);
      if (!builds_documents(stage, needed, input, read, variables)) {
        changes_documents(stage, needed, input, read, variables);
        needed.merge(read);
      } else {
        needed = std::move(read);
      }
    }
    return needed;
  }

  std::vector<Region> take() { return std::move(regions_); }

 private:
  // The top-level fields that the first $unset or excluding $project removes, and no stage before it reads.
  static Paths dropped_unread(std::span<const Stage> stages) {
    Paths read;
    for (const Stage& stage : stages) {
      if (stage.name == "$unset" || (stage.name == "$project" && is_exclusion(stage))) {
        Paths dropped = removed_by(stage);
        std::erase_if(dropped, [&](const std::string& path) {
          return path != top_level(path) || overlaps(read, path);
        });
        return dropped;
      }
      InputReader input(read, {});
      if (stage.name == "$match") {
        input.query(stage.body);
      } else if (stage.name == "$sort") {
        input.sort_pattern(stage.body);
      } else if (one_of(stage.name, {"$set", "$addFields"})) {
        input.expression(stage.body, kAll);
      } else if (!one_of(stage.name, {"$limit", "$skip"})) {
        break;
      }
    }
    return {};
  }

  // A stage that writes "a.b" does so in each element if `a` is an array, and so the result takes its shape.
  void add_shapes(const Stage& stage, Paths& read) const {
    if (catalog_ == nullptr) return;
    Paths written = {std::string(stage.body["as"].as_string()),
                     std::string(stage.body["includeArrayIndex"].as_string())};
    if (one_of(stage.name, {"$set", "$addFields", "$project", "$setWindowFields"})) {
      for (const auto& [path, value] :
           flatten(stage.name == "$setWindowFields" ? stage.body["output"] : bson::Value(stage.body))) {
        written.insert(path);
      }
    }
    if (stage.name == "$unset") written = removed_by(stage);
    for (const std::string& path : written) {
      if (path != top_level(path)) add_below(path.substr(0, path.rfind('.')), kOnlyLength, read);
    }
  }

  // For a stage whose output has only what it names. False for any other.
  bool builds_documents(const Stage& stage, const Paths& needed, InputReader& input, Paths& read,
                        const Variables& variables) {
    if (stage.name == "$project" && !is_exclusion(stage)) {
      read.insert("_id");
      for (const auto& [path, value] : flatten(stage.body)) {
        const Paths rests = relative_to(needed, path);
        if (!value.is(bson::Type::boolean) && !value.is_number()) {
          input.expression(value, rests);
        } else if (value.is_truthy() && !rests.empty()) {
          add_below(path, rests, read);
        }
      }
    } else if (stage.name == "$replaceWith" || stage.name == "$replaceRoot") {
      input.expression(assignments(stage), needed);
    } else if (one_of(stage.name,
                      {"$group", "$bucket", "$bucketAuto", "$sortByCount", "$count", "$documents"})) {
      input.expression(stage.body, kAll);
    } else if (stage.name == "$facet") {
      for (const auto& [name, branch] : stage.body) read.merge(before(stages_of(branch), kAll, variables));
    } else {
      return false;
    }
    return true;
  }

  // A field that is overwritten keeps its position among the others, so the result still takes that from it.
  void overwrite(Paths& needed, std::string_view path) const {
    if (catalog_ == nullptr) erase_within(needed, path);
  }

  void assigns_fields(const Stage& stage, Paths& needed, InputReader& input) const {
    const bson::Value body = stage.body;
    const bool is_window = stage.name == "$setWindowFields";
    if (is_window) input.expression(bson::with(body, "output", {}), kAll);
    for (const auto& [path, value] : flatten(is_window ? body["output"] : body)) {
      if (stage.name == "$project" && value.is_truthy()) continue;
      input.expression(is_window ? bson::array_of(bson::elements_of(value)) : value,
                       is_window ? kAll : relative_to(needed, path));
      if (stage.name == "$project") {
        erase_within(needed, path);
      } else {
        overwrite(needed, path);
      }
    }
  }

  // Takes what the stage overwrites out of `needed`.
  void changes_documents(const Stage& stage, Paths& needed, InputReader& input, Paths& read,
                         const Variables& variables) {
    const bson::Value body = stage.body;
    if (one_of(stage.name, {"$set", "$addFields", "$project", "$setWindowFields"})) {
      assigns_fields(stage, needed, input);
    } else if (stage.name == "$unset") {
      for (const std::string& path : unset_paths(stage)) erase_within(needed, path);
    } else if (stage.name == "$unwind") {
      input.expression(body.is(bson::Type::string) ? body : body["path"], kOnlyLength);
      if (body["includeArrayIndex"].present()) overwrite(needed, body["includeArrayIndex"].as_string());
    } else if (stage.name == "$match") {
      input.query(body);
    } else if (stage.name == "$sort") {
      input.sort_pattern(body);
    } else if (is_join(stage)) {
      join(stage, needed, input);
    } else if (stage.name == "$unionWith") {
      this->read(joined_collection(body), inner_stages(stage), needed, variables);
    } else if (!one_of(stage.name, {"$limit", "$skip", "$sample"})) {
      read.insert(kWhole);
    }
  }

  void join(const Stage& stage, Paths& needed, InputReader& input) {
    const bson::Value body = stage.body;
    const std::string_view as = body["as"].as_string();
    std::vector<Stage> inner = inner_stages(stage);
    Paths of_matches = relative_to(needed, as);
    if (stage.name == "$graphLookup") {
      InputReader edges(of_matches, {});
      edges.sort_pattern(
          bson::doc({{body["connectFromField"].as_string(), 1}, {body["connectToField"].as_string(), 1}}));
      edges.query(body["restrictSearchWithMatch"]);
    }
    if (body["foreignField"].present()) {
      const Stage equality{"$sort", bson::doc(body["foreignField"].as_string(), 1)};
      inner.insert(inner.begin() + (!inner.empty() && inner.front().name == "$match" ? 1 : 0), equality);
      input.sort_pattern(bson::doc(body["localField"].as_string(), 1));
    }
    input.expression(body["startWith"], kAll);
    input.with_variables(body["let"], [&](const Variables& variables) {
      read(joined_collection(body["from"]), inner, of_matches, variables);
    });
    if (!as.empty()) overwrite(needed, as);
  }

  mongo::Namespace joined_collection(bson::Value name) const {
    return {name["db"].present() ? std::string(name["db"].as_string()) : database_,
            std::string((name.is(bson::Type::document) ? name["coll"] : name).as_string())};
  }

  std::string database_;
  const Catalog* catalog_;
  std::vector<Region> regions_;
};

}  // namespace

std::vector<Region> regions_read(const mongo::Namespace& source, std::span<const Stage> stages,
                                 Paths needed) {
  PipelineReader reader(source.database, nullptr);
  reader.read(source, stages, std::move(needed), {});
  return reader.take();
}

std::vector<Dependencies> dependencies_of(const mongo::Namespace& source, std::span<const Stage> stages,
                                          const Catalog& catalog) {
  PipelineReader reader(source.database, &catalog);
  reader.read(source, stages, kAll, {});
  const std::vector<Region> regions = reader.take();

  std::vector<Dependencies> inputs;
  for (const mongo::Collection& input : catalog.inputs) {
    Dependencies& of_input = inputs.emplace_back();
    auto own = regions;
    std::erase_if(own, [&](const Region& region) { return region.collection != input.name; });
    for (const Region& region : own) {
      of_input.read = united(of_input.read, region.paths);
      of_input.dropped = united(of_input.dropped, region.dropped);
    }
    for (const Region& region : own) {
      std::erase_if(of_input.dropped, [&](const std::string& field) {
        return overlaps(region.paths, field) && !region.dropped.contains(field);
      });
    }
    of_input.read = own.empty() ? kAll : outermost(of_input.read);
  }
  return inputs;
}

Paths paths_needed_by(std::span<const Stage> stages, Paths needed, const Catalog& catalog) {
  return outermost(PipelineReader({}, &catalog).before(stages, std::move(needed), {}));
}

Paths paths_read_by_query(bson::Value query) {
  Paths read;
  InputReader(read, {}).query(query);
  return read;
}

Paths paths_read_by_expression(bson::Value expression) {
  Paths read;
  InputReader(read, {}).expression(expression, kAll);
  return read;
}

}  // namespace viewtide::plan
