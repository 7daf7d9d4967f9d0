#pragma once

#include "config/config.h"
#include "config/setting.h"

namespace viewtide::config {

// Reads one [views.NAME] table. `common` holds the settings at the top of the file.
View read_view(const Setting& table, const Config& common);

// Reads "name" or { db = "...", collection = "..." }.
mongo::Namespace read_namespace(const Setting& setting, const std::string& default_database);

// Reads a field's path, such as "meta.updated_at".
std::string read_field(const Setting& setting);

}  // namespace viewtide::config
