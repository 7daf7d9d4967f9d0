#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "config/text_file.h"

namespace viewtide::config {

// One value of a TOML file, or the absence of one. Reading it as the wrong type throws a UsageError that
// points at it. Settings share the parsed file, so any of them may outlive the others.
class Setting {
 public:
  static Setting parse(TextFile file);

  explicit operator bool() const { return node_ != nullptr; }
  const std::string& name() const { return name_; }
  const TextFile& file() const;
  // "path:line"
  std::string place() const;

  bool is_text() const;
  bool is_table() const;
  bool is_number() const;
  std::string text() const;
  double number() const;
  int64_t positive_integer() const;
  Duration duration() const;
  // The index of the text among `words`.
  size_t choice(const std::vector<std::string_view>& words) const;

  // A file that this setting names.
  TextFile read_file(const std::string& path) const;

  // The elements of an array. A lone value counts as an array of one.
  std::vector<Setting> list() const;
  // The entries of a table, in the file's order.
  std::vector<Setting> entries() const;
  Setting operator[](std::string_view key) const;
  // The same table, in which a key that it lacks is looked up in the first of these that has it.
  Setting with_defaults(std::vector<Setting> defaults) const;
  // Refuses any other key in this table, naming the nearest known one.
  void allow_only(const std::vector<std::string_view>& keys) const;

  [[noreturn]] void fail(std::string_view message) const;
  // Points at a byte of this string's value.
  [[noreturn]] void fail_within(size_t offset, std::string_view message) const;

 private:
  struct Document;
  struct Access;
  Setting(std::shared_ptr<const Document> document, const void* node, std::string name)
      : document_(std::move(document)), node_(node), name_(std::move(name)) {}

  std::shared_ptr<const Document> document_;
  const void* node_;  // a toml::node; its header is too heavy to share
  std::string name_;
  std::shared_ptr<const std::vector<Setting>> defaults_;
  std::string taken_by_;  // of a default: the table that lacks the key, for messages
};

}  // namespace viewtide::config
