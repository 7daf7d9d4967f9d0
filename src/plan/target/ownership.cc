#include "plan/target/ownership.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "mongo/filters.h"
#include "plan/analysis/disjoint.h"

namespace viewtide::plan {
namespace {

constexpr std::array<std::string_view, 3> kOwnershipKinds{"rows", "listed fields", "produced fields"};

std::vector<std::string> texts_in(bson::Value array) {
  std::vector<std::string> texts;
  for (const bson::Field& element : array) texts.emplace_back(element.value.as_string());
  return texts;
}

Paths stored_paths(bson::Value array) {
  const std::vector<std::string> texts = texts_in(array);
  return {texts.begin(), texts.end()};
}

// A query may have names that a stored document may not.
bson::Owned stored_query(const bson::Owned& query) {
  return query.present() ? bson::binary(query.bytes()) : bson::Owned();
}

bson::Owned query_from(bson::Value stored) {
  return stored.is(bson::Type::binary) ? bson::Value(bson::Type::document, stored.as_binary())
                                       : bson::Value();
}

}  // namespace

Paths Ownership::identity() const {
  Paths fields(key.begin(), key.end());
  fields.insert("_id");
  return outermost(fields);
}

bson::Owned Ownership::having_any(const Paths& paths) {
  bson::ArrayBuilder tests;
  for (const std::string& path : paths) tests.add(bson::doc(path, bson::doc("$exists", true)));
  return tests.count() == 0 ? mongo::equals_any("_id", {}) : bson::doc("$or", tests.finish());
}

// A field of which the view has only a part counts as another's.
bson::Owned Ownership::having_foreign_fields() const {
  using bson::doc;
  Paths ours = identity();
  ours.insert(paths.begin(), paths.end());
  const bson::Owned names =
      doc("$map", doc({{"input", doc("$objectToArray", "$$ROOT")}, {"in", "$$this.k"}}));
  return doc("$expr",
             doc("$not", doc("$setIsSubset", bson::array({names, bson::literal(bson::array_of(ours))}))));
}

bson::Owned Ownership::to_bson() const {
  return bson::doc({{"kind", kOwnershipKinds.at(static_cast<size_t>(kind))},
                    {"paths", bson::array_of(paths)},
                    {"filter", stored_query(filter)},
                    {"key", bson::array_of(key)},
                    {"inserts", inserts},
                    {"replaces", replaces},
                    {"bareRows", has_bare_rows}});
}

Ownership Ownership::from_bson(bson::Value stored) {
  if (!stored.present()) return {};
  return {.kind = static_cast<Kind>(std::ranges::find(kOwnershipKinds, stored["kind"].as_string()) -
                                    kOwnershipKinds.begin()),
          .paths = stored_paths(stored["paths"]),
          .filter = query_from(stored["filter"]),
          .key = texts_in(stored["key"]),
          .inserts = stored["inserts"].is_truthy(),
          .replaces = stored["replaces"].is_truthy(),
          .has_bare_rows = stored["bareRows"].is_truthy()};
}

bool Footprint::can_change(const Region& region) const {
  return region.collection == target && !are_disjoint(owns.filter, region.filter) &&
         (owns.inserts || !overlapping(owns.reach(), region.paths).empty());
}

bool Footprint::depends_on(const Footprint& writer) const {
  return std::ranges::any_of(reads, [&](const Region& region) { return writer.can_change(region); });
}

std::optional<std::string> Footprint::overlap_with(const Footprint& other) const {
  if (target != other.target || are_disjoint(owns.filter, other.owns.filter)) return std::nullopt;
  const auto either_is = [&](Ownership::Kind kind) { return owns.kind == kind || other.owns.kind == kind; };
  if (either_is(Ownership::Kind::rows) || owns.replaces || other.owns.replaces) {
    return fmt::format(
        "to {}, and may want the same documents whole. Give each a target of its own, or an `owns_rows` that "
        "wants "
        "another value of the same field",
        target.full_name());
  }
  if (either_is(Ownership::Kind::produced_fields)) {
    return fmt::format("to {}, and one does not name its fields. End its pipeline with a $project that does",
                       target.full_name());
  }
  // A view also needs its key to stay as it is.
  Paths theirs = other.owns.identity();
  theirs.insert(other.owns.paths.begin(), other.owns.paths.end());
  std::vector<std::string> shared = overlapping(owns.paths, theirs);
  if (shared.empty()) shared = overlapping(other.owns.paths, owns.identity());
  if (shared.empty()) return std::nullopt;
  return fmt::format("{} of {}. Give each fields of its own", quoted_list(shared), target.full_name());
}

bson::Owned Footprint::to_bson() const {
  bson::ArrayBuilder regions;
  for (const auto& [collection, filter, paths, dropped] : reads) {
    regions.add(bson::doc({{"db", collection.database},
                           {"collection", collection.collection},
                           {"filter", stored_query(filter)},
                           {"paths", bson::array_of(paths)}}));
  }
  return bson::doc({{"owns", owns.to_bson()}, {"reads", regions.finish()}});
}

Footprint Footprint::from_bson(mongo::Namespace target, bson::Value stored) {
  Footprint footprint{std::move(target), Ownership::from_bson(stored["owns"])};
  for (const auto& [index, region] : stored["reads"]) {
    footprint.reads.push_back(
        {{std::string(region["db"].as_string()), std::string(region["collection"].as_string())},
         query_from(region["filter"]),
         stored_paths(region["paths"])});
  }
  return footprint;
}

}  // namespace viewtide::plan
