#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "bson/value.h"

// Makes documents and arrays. A missing value is left out, which is how optional fields are written.
namespace viewtide::bson {

class DocumentBuilder {
 public:
  DocumentBuilder& add(std::string_view name, Value value);
  DocumentBuilder& add(std::string_view name, const Owned& value) { return add(name, Value(value)); }
  DocumentBuilder& add_all(Value document);
  // Adds a document without a copy: its fields are those that `fill` adds to this builder.
  void add_document(std::string_view name, const auto& fill) {
    const size_t start = open_document(name);
    fill();
    close_document(start);
  }

  void reserve(size_t bytes) { bytes_.reserve(bytes); }
  size_t bytes() const { return bytes_.size(); }
  // Hands over the document and starts a new one.
  Owned finish();

 private:
  friend class ArrayBuilder;
  Owned finish_as(Type type);
  // Returns where its bytes start.
  size_t open_document(std::string_view name);
  void close_document(size_t start);

  static constexpr std::string_view kUnknownLength{"\0\0\0\0", 4};
  std::string bytes_{kUnknownLength};
};

class ArrayBuilder {
 public:
  ArrayBuilder& add(Value value);
  ArrayBuilder& add(const Owned& value) { return add(Value(value)); }
  ArrayBuilder& add_all(Value array);

  size_t count() const { return count_; }
  size_t bytes() const { return elements_.bytes(); }
  // Hands over the array and starts a new one.
  Owned finish();

 private:
  DocumentBuilder elements_;
  size_t count_ = 0;
};

struct Entry {
  std::string_view name;
  Owned value;
};

Owned doc(std::initializer_list<Entry> entries = {});
// The one-field document that every stage and operator is.
Owned doc(std::string_view name, const Owned& value);
Owned array(std::initializer_list<Owned> elements = {});

template <typename Range>
Owned array_of(const Range& elements) {
  ArrayBuilder builder;
  for (const auto& element : elements) builder.add(element);
  return builder.finish();
}

std::vector<Value> elements_of(Value array);

// `document` with `name` set to `value`: in place if it was there, else at the end. A missing value removes
// it.
Owned with(Value document, std::string_view name, const Owned& value);
// `document` followed by the fields of `more`.
Owned joined(Value document, Value more);

// The elements of one array, and then those of another.
Owned concatenated(Value first, Value second);

// Keeps a value from being read as an expression.
inline Owned literal(Value value) { return doc("$literal", value); }

// An int32 where the number fits one, else an int64.
Owned narrowest_integer(int64_t number);

Owned binary(std::string_view data, uint8_t subtype = 0);

}  // namespace viewtide::bson
