#include "bson/collation.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <mutex>

#include "base/memory.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"

namespace viewtide::bson {
namespace {

bool is_text(Value value) { return value.is(Type::string) || value.is(Type::symbol); }

void list_texts(Value value, std::vector<std::string_view>& texts) {
  if (is_text(value)) texts.push_back(value.as_string());
  for (const Field& field : value) list_texts(field.value, texts);
}

}  // namespace

struct Collation::Shared {
  void add(std::span<const std::string_view> texts) {
    constexpr size_t kBytesPerEntry = 100;
    std::vector<std::string> fetched = fetch(texts);
    for (size_t i = 0; i < texts.size(); ++i) {
      bytes += kBytesPerEntry + texts[i].size() + fetched.at(i).size();
      keys.emplace(texts[i], std::move(fetched[i]));
    }
  }

  void make_room() {
    constexpr size_t kMostBytes = size_t{32} << 20U;
    if (bytes < memory_share(kMostBytes)) return;
    keys.clear();
    bytes = 0;
  }

  Owned comparable(Value value) {
    if (is_text(value)) {
      const std::string_view text = value.as_string();
      if (!keys.contains(std::string(text))) add({&text, 1});
      return keys.at(std::string(text));
    }
    if (!value.is_container()) return value;
    DocumentBuilder children;
    for (const auto& [name, child] : value) children.add(name, comparable(child));
    return {value.type(), std::string(children.finish().bytes())};
  }

  Owned options;
  Fetch fetch;
  std::mutex mutex;
  absl::flat_hash_map<std::string, std::string> keys;
  size_t bytes = 0;
};

Collation::Collation(Owned options, Fetch fetch) : shared_(std::make_shared<Shared>()) {
  shared_->options = std::move(options);
  shared_->fetch = std::move(fetch);
}

Value Collation::options() const { return shared_ ? Value(shared_->options) : Value(); }

void Collation::expect(std::span<const Value> values) const {
  if (is_simple()) return;
  std::vector<std::string_view> texts;
  for (const Value value : values) list_texts(value, texts);
  const std::scoped_lock lock(shared_->mutex);
  shared_->make_room();
  std::erase_if(texts, [&](std::string_view text) { return shared_->keys.contains(std::string(text)); });
  std::ranges::sort(texts);
  texts.erase(std::ranges::unique(texts).begin(), texts.end());
  if (!texts.empty()) shared_->add(texts);
}

Owned Collation::comparable(Value value) const {
  if (is_simple() || !has_string(value)) return value;
  const std::scoped_lock lock(shared_->mutex);
  return shared_->comparable(value);
}

std::string Collation::ordered_key(Value value) const {
  std::string key;
  append_ordered_key(key, value);
  return key;
}

void Collation::append_ordered_key(std::string& out, Value value) const {
  is_simple() ? bson::append_ordered_key(out, value) : bson::append_ordered_key(out, comparable(value));
}

bool has_string(Value value) {
  for (const Field& field : value) {
    if (has_string(field.value)) return true;
  }
  return is_text(value);
}

}  // namespace viewtide::bson
