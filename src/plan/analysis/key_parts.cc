#include "plan/analysis/key_parts.h"

#include <algorithm>

#include "plan/analysis/lineage.h"
#include "plan/paths.h"

namespace viewtide::plan {

std::vector<bson::Field> key_parts_of(const Stage& keyed) {
  const bson::Value key = keyed.body[keyed.name == "$group" ? "_id" : "partitionBy"];
  std::vector<bson::Field> parts{{"", key}};
  if (key.is(bson::Type::document) && !key.first_name().starts_with('$')) {
    parts.clear();
    for (const bson::Field& field : key) parts.push_back(field);
  }
  std::erase_if(parts, [](const bson::Field& part) {
    return !part.value.is_container() && !part.value.as_string().starts_with('$');
  });
  return parts;
}

std::optional<std::string> find_in_rows(const bson::Field& part, std::span<const Stage> from_keyed,
                                        std::span<const std::string> row_key) {
  const bool is_group = from_keyed.front().name == "$group";
  const auto path = is_group ? std::optional(joined_path("_id", part.name)) : field_path(part.value);
  if (!path) return std::nullopt;
  const std::vector<std::string> copies = trace_forward(*path, from_keyed.subspan(is_group ? 1 : 0));
  if (copies.empty()) return std::nullopt;
  const auto indexed =
      std::ranges::find_if(copies, [&](const std::string& copy) { return is_in_key(copy, row_key); });
  return indexed == copies.end() ? copies.front() : *indexed;
}

bool is_in_key(const std::string& path, std::span<const std::string> row_key) {
  return std::ranges::any_of(row_key, [&](const std::string& field) { return is_path_within(path, field); });
}

}  // namespace viewtide::plan
