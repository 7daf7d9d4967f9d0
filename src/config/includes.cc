#include "config/includes.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <glob.h>

#include <filesystem>
#include <memory>
#include <set>

#include "base/text.h"
#include "config/view_reader.h"

namespace viewtide::config {
namespace {

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  glob(pattern.c_str(), 0, nullptr, &found);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

// A pattern may match nothing in a folder that exists. Anything else is more likely a slip than meant.
std::vector<std::string> paths_included_by(const Setting& entry) {
  const std::filesystem::path folder = std::filesystem::path(entry.file().path()).parent_path();
  const std::string literal_folder =
      absl::StrReplaceAll(folder.string(), {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
  const std::string text = entry.text();
  if (text.find("**") != std::string::npos) {
    entry.fail(
        R"(`**` is not supported; give a pattern for each level, like ["views/*.toml", "views/*/*.toml"])");
  }
  std::vector<std::string> paths = paths_matching(std::filesystem::path(literal_folder) / text);
  const size_t wildcard = text.find_first_of("*?[");
  const std::filesystem::path searched = (folder / text.substr(0, wildcard)).parent_path() / ".";
  if (std::error_code unreadable;
      paths.empty() && (wildcard == std::string::npos || !std::filesystem::exists(searched, unreadable))) {
    entry.fail(fmt::format("there is no {}; a path in `include` is relative to this file",
                           (folder / text).string()));
  }
  return paths;
}

void check_included(const Setting& root) {
  for (const Setting& entry : root.entries()) {
    if (entry.name() == "include" || one_of(entry.name(), kCommonKeys)) {
      entry.fail(
          fmt::format("`{}` belongs in the main file; one that is included holds only [views], "
                      "[sources] and [defaults]",
                      entry.name()));
    }
  }
  root.allow_only({"views", "sources", "defaults"});
}

}  // namespace

std::vector<Setting> read_includes(const Setting& root) {
  std::error_code unreadable;
  std::set<std::filesystem::path> seen{std::filesystem::canonical(root.file().path(), unreadable)};
  std::vector<Setting> files;
  for (const Setting& entry : root["include"].list()) {
    for (const std::string& path : paths_included_by(entry)) {
      if (!seen.insert(std::filesystem::canonical(path, unreadable)).second && !unreadable) continue;
      check_included(files.emplace_back(Setting::parse(entry.read_file(path))));
    }
  }
  return files;
}

}  // namespace viewtide::config
