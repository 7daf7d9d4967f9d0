#include "bson/builder.h"

#include <cstring>
#include <utility>

#include "base/bytes.h"

namespace viewtide::bson {

DocumentBuilder& DocumentBuilder::add(std::string_view name, Value value) {
  if (!value.present()) return *this;
  // Most documents fit, and growing to that by doubling would take three allocations.
  constexpr size_t kFirstCapacity = 100;
  if (bytes_.capacity() < kFirstCapacity) bytes_.reserve(kFirstCapacity + name.size() + value.bytes().size());
  bytes_ += static_cast<char>(value.type());
  bytes_ += name;
  bytes_ += '\0';
  bytes_ += value.bytes();
  return *this;
}

DocumentBuilder& DocumentBuilder::add_all(Value document) {
  for (const auto& [name, value] : document) add(name, value);
  return *this;
}

Owned DocumentBuilder::finish() { return finish_as(Type::document); }

Owned DocumentBuilder::finish_as(Type type) {
  close_document(0);
  return {type, std::exchange(bytes_, std::string(kUnknownLength))};
}

size_t DocumentBuilder::open_document(std::string_view name) {
  add(name, Value(Type::document, kUnknownLength));
  return bytes_.size() - kUnknownLength.size();
}

void DocumentBuilder::close_document(size_t start) {
  bytes_ += '\0';
  const auto size = static_cast<uint32_t>(bytes_.size() - start);
  std::memcpy(&bytes_[start], &size, sizeof size);
}

ArrayBuilder& ArrayBuilder::add(Value value) {
  if (value.present()) elements_.add(std::to_string(count_++), value);
  return *this;
}

ArrayBuilder& ArrayBuilder::add_all(Value array) {
  for (const Field& element : array) add(element.value);
  return *this;
}

Owned ArrayBuilder::finish() {
  count_ = 0;
  return elements_.finish_as(Type::array);
}

Owned doc(std::initializer_list<Entry> entries) {
  DocumentBuilder builder;
  for (const Entry& entry : entries) builder.add(entry.name, entry.value);
  return builder.finish();
}

Owned doc(std::string_view name, const Owned& value) { return DocumentBuilder().add(name, value).finish(); }

Owned array(std::initializer_list<Owned> elements) { return array_of(elements); }

std::vector<Value> elements_of(Value array) {
  std::vector<Value> elements;
  for (const Field& element : array) elements.push_back(element.value);
  return elements;
}

Owned with(Value document, std::string_view name, const Owned& value) {
  DocumentBuilder builder;
  for (const Field& field : document) {
    builder.add(field.name, field.name == name ? Value(value) : field.value);
  }
  if (!document[name].present()) builder.add(name, value);
  return builder.finish();
}

Owned joined(Value document, Value more) {
  return DocumentBuilder().add_all(document).add_all(more).finish();
}

Owned concatenated(Value first, Value second) {
  return ArrayBuilder().add_all(first).add_all(second).finish();
}

Owned narrowest_integer(int64_t number) {
  return std::in_range<int32_t>(number) ? Owned(static_cast<int32_t>(number)) : Owned(number);
}

Owned binary(std::string_view data, uint8_t subtype) {
  std::string bytes;
  append_little_endian(bytes, static_cast<uint32_t>(data.size()));
  (bytes += static_cast<char>(subtype)) += data;
  return {Type::binary, std::move(bytes)};
}

}  // namespace viewtide::bson
