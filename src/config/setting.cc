#include "config/setting.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace viewtide::config {

struct Setting::Document {
  TextFile file;
  toml::table root;

  size_t offset_of(const toml::source_region& region) const {
    return file.offset_of(region.begin.line, region.begin.column);
  }
};

struct Setting::Access {
  static toml::node_view<const toml::node> node(const Setting& setting) {
    return toml::node_view(static_cast<const toml::node*>(setting.node_));
  }

  static const toml::table& table(const Setting& setting) {
    if (!setting.is_table()) setting.fail(fmt::format("`{}` must be a table", setting.name_));
    return *node(setting).as_table();
  }

  static size_t offset(const Setting& setting) {
    return setting ? setting.document_->offset_of(node(setting).node()->source()) : 0;
  }
};

namespace {

// The parser recurses once per part of a dotted key, and sets no limit of its own on them.
void refuse_endless_keys(const TextFile& file) {
  constexpr int kMostParts = 1000;
  int dots = 0;
  for (size_t offset = 0; offset < file.text().size(); ++offset) {
    const char letter = file.text()[offset];
    if (letter == '\n' || letter == ',' || letter == ':') dots = 0;
    if (letter == '.' && ++dots == kMostParts) file.fail_at(offset, "a dotted name has more than 1000 parts");
  }
}

}  // namespace

Setting Setting::parse(TextFile file) {
  refuse_endless_keys(file);
  auto document = std::make_shared<Document>(Document{.file = std::move(file)});
  try {
    document->root = toml::parse(document->file.text());
  } catch (const toml::parse_error& error) {
    document->file.fail_at(document->offset_of(error.source()), error.description());
  }
  const toml::node* root = &document->root;
  return {std::move(document), root, ""};
}

const TextFile& Setting::file() const { return document_->file; }

std::string Setting::place() const {
  return fmt::format("{}:{}", file().path(), Access::node(*this).node()->source().begin.line);
}

bool Setting::is_text() const { return Access::node(*this).is_string(); }
bool Setting::is_table() const { return Access::node(*this).is_table(); }
bool Setting::is_number() const { return Access::node(*this).is_number(); }

std::string Setting::text() const {
  if (!is_text()) fail(fmt::format("`{}` must be text in quotes", name_));
  return Access::node(*this).as_string()->get();
}

double Setting::number() const {
  if (!is_number()) fail(fmt::format("`{}` must be a number", name_));
  return Access::node(*this).value_or(0.0);
}

int64_t Setting::positive_integer() const {
  const int64_t value = is_number() ? Access::node(*this).value_or(int64_t{0}) : 0;
  if (value <= 0) fail(fmt::format("`{}` must be a whole number above 0, without quotes", name_));
  return value;
}

Duration Setting::duration() const {
  const auto value = parse_duration(is_text() ? text() : "");
  if (!value) {
    fail(fmt::format(R"(`{}` must be a duration with its unit, like "30s", "10m", "1h30m" or "7d")", name_));
  }
  return *value;
}

size_t Setting::choice(const std::vector<std::string_view>& words) const {
  const auto found = std::ranges::find(words, text());
  if (found == words.end()) {
    fail(fmt::format("`{}` must be one of \"{}\"", name_, fmt::join(words, "\", \"")));
  }
  return found - words.begin();
}

TextFile Setting::read_file(const std::string& path) const try {
  return TextFile(path);
} catch (const UsageError& error) {
  fail(error.what());
}

std::vector<Setting> Setting::list() const {
  if (!*this) return {};
  const toml::array* array = Access::node(*this).as_array();
  if (array == nullptr) return {*this};
  std::vector<Setting> elements;
  for (const toml::node& element : *array) elements.push_back({document_, &element, name_});
  return elements;
}

std::vector<Setting> Setting::entries() const {
  if (!*this) return {};
  std::vector<Setting> entries;
  for (const auto& [key, value] : Access::table(*this)) {
    entries.push_back({document_, &value, std::string(key.str())});
  }
  std::ranges::stable_sort(
      entries, {}, [](const Setting& entry) { return Access::node(entry).node()->source().begin.line; });
  return entries;
}

Setting Setting::operator[](std::string_view key) const {
  const toml::node* value = Access::table(*this).get(key);
  if (value == nullptr && defaults_) {
    for (const Setting& table : *defaults_) {
      if (!table || !table[key]) continue;
      Setting inherited = table[key];
      inherited.taken_by_ = fmt::format("`{}` at {}", name_, place());
      return inherited;
    }
  }
  return {document_, value, std::string(key)};
}

Setting Setting::with_defaults(std::vector<Setting> defaults) const {
  Setting table = *this;
  table.defaults_ = std::make_shared<const std::vector<Setting>>(std::move(defaults));
  return table;
}

void Setting::allow_only(const std::vector<std::string_view>& keys) const {
  for (const auto& [key, value] : Access::table(*this)) {
    if (one_of(key.str(), keys)) continue;
    file().fail_at(document_->offset_of(key.source()),
                   fmt::format("unknown key `{}`; the nearest known key here is `{}`",
                               shortened(key.str(), 40), nearest(key.str(), keys)));
  }
}

void Setting::fail(std::string_view message) const {
  const std::string whose = taken_by_.empty() ? "" : fmt::format(" (this default applies to {})", taken_by_);
  file().fail_at(Access::offset(*this), fmt::format("{}{}", message, whose));
}

void Setting::fail_within(size_t offset, std::string_view message) const {
  const std::string_view written = file().text();
  size_t at = Access::offset(*this);
  const bool escapes = written[at] == '"';
  const bool multiline = written.substr(at, 3) == std::string(3, written[at]);
  at += multiline ? 3 : 1;
  if (multiline && written[at] == '\n') ++at;

  // Walks the value and its spelling in the file side by side; they part only at escapes.
  const std::string value = text();
  for (size_t i = 0; i < std::min(offset, value.size()) && at + 1 < written.size();) {
    if (!escapes || written[at] != '\\') {
      ++at, ++i;
    } else if (const char kind = written[at + 1]; kind == '\n' || kind == ' ' || kind == '\t') {
      at = written.find_first_not_of(" \t\n", at + 1);
    } else {
      at += 2 + (kind == 'u' ? 4 : 0) + (kind == 'U' ? 8 : 0);
      do {
        ++i;
      } while (i < value.size() && continues_character(value[i]));
    }
  }
  file().fail_at(at, message);
}

}  // namespace viewtide::config
