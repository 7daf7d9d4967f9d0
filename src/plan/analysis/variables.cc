#include "plan/analysis/variables.h"

#include <algorithm>

namespace viewtide::plan {

bool uses_variable(bson::Value tree, std::string_view name) {
  for (const auto& [field, child] : tree) {
    const bool shadowed = field == "$lookup" && child["let"][name].present();
    if (field != "$literal" && uses_variable(shadowed ? child["let"] : child, name)) return true;
  }
  return tree.as_string().starts_with("$$") && is_path_within(tree.as_string().substr(2), name);
}

bool is_correlated(bson::Value tree, bson::Value let) {
  for (const bson::Field& variable : let) {
    if (uses_variable(tree, variable.name)) return true;
  }
  return false;
}

bool shadows(bson::Value tree, bson::Value let) {
  const bool has_built_in_name = let["this"].present() || let["value"].present();
  return any_field(tree, [&](const bson::Field& field) {
    if (one_of(field.name, {"$map", "$filter", "$reduce"})) {
      const bson::Value name = field.value["as"];
      return name.present() ? let[name.as_string()].present() : has_built_in_name;
    }
    if (field.name != "$let") return false;
    for (const bson::Field& variable : field.value["vars"]) {
      if (let[variable.name].present()) return true;
    }
    return false;
  });
}

}  // namespace viewtide::plan
