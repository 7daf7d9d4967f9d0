#pragma once

#include <string>
#include <vector>

#include "config/config.h"

// A view with `databases` is a template. Each database that it matches is a tenant, and gets a view of its
// own, named VIEW@DATABASE.
namespace viewtide::config {

bool matches(const View& pattern, const std::string& database);
// The template's view in one database.
View instance_of(const View& pattern, const std::string& database);

// Whether a name on the command line means this view. A template is meant by the name of any view that it
// could have.
bool is_named(const View& view, const std::string& name);
// Throws UsageError if one of the names means none of the views. `path` is the configuration's.
void check_names(const std::vector<View>& views, const std::vector<std::string>& names,
                 const std::string& path);
// Whether one of the names means it, or there are none.
bool is_selected(const View& view, const std::vector<std::string>& names);

}  // namespace viewtide::config
