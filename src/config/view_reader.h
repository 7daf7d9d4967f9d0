#pragma once

#include <array>

#include "config/config.h"
#include "config/setting.h"

namespace viewtide::config {

// What the top of the main file says for all views.
constexpr auto kCommonKeys = std::to_array<std::string_view>(
    {"uri", "target_uri", "database", "state_dir", "lease", "listen", "standby", "threads", "timezone"});

// Refuses keys that a [defaults] table cannot have. It may be absent.
void check_defaults(const Setting& table);

// Reads one [views.NAME] table. `common` holds the settings at the top of the file.
View read_view(const Setting& table, const Config& common);

// Reads "name" or { db = "...", collection = "..." }.
mongo::Namespace read_namespace(const Setting& setting, const std::string& default_database);

// Reads a field's path, such as "meta.updated_at".
std::string read_field(const Setting& setting);

}  // namespace viewtide::config
