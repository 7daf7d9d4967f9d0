#pragma once

#include <compare>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>

#include "base/time.h"

namespace viewtide::bson {

// The type bytes of the BSON specification, with 0 for a value that is not there.
enum class Type : uint8_t {
  missing = 0,
  real = 1,
  string = 2,
  document = 3,
  array = 4,
  binary = 5,
  undefined = 6,
  object_id = 7,
  boolean = 8,
  date = 9,
  null = 10,
  regex = 11,
  db_pointer = 12,
  code = 13,
  symbol = 14,
  code_with_scope = 15,
  int32 = 16,
  timestamp = 17,
  int64 = 18,
  decimal = 19,
  max_key = 127,
  min_key = 255,
};

// A position in a cluster's oplog.
struct Timestamp {
  uint32_t seconds = 0;
  uint32_t increment = 0;

  Timestamp next() const {
    return increment == UINT32_MAX ? Timestamp{seconds + 1, 0} : Timestamp{seconds, increment + 1};
  }
  auto operator<=>(const Timestamp&) const = default;
};

class FieldIterator;

// One BSON value in bytes that someone else owns, like a string_view. Looking into a value that is missing,
// or of another type, gives a missing value or a zero, so replies can be read as `reply["cursor"]["id"]`.
class Value {
 public:
  Value() = default;
  constexpr Value(Type type, std::string_view bytes) : type_(type), bytes_(bytes) {}

  Type type() const { return type_; }
  std::string_view bytes() const { return bytes_; }

  bool present() const { return type_ != Type::missing; }
  bool is(Type type) const { return type_ == type; }
  bool is_container() const { return is(Type::document) || is(Type::array); }
  bool is_number() const { return is(Type::int32) || is(Type::int64) || is(Type::real) || is(Type::decimal); }
  bool is_nullish() const { return !present() || is(Type::null) || is(Type::undefined); }
  // As the aggregation language tests a condition: all but nullish values, false and zero.
  bool is_truthy() const;

  std::string_view as_string() const;
  // Without its length and subtype.
  std::string_view as_binary() const;
  int64_t as_int64() const;
  double as_double() const;
  Date as_date() const;
  Timestamp as_timestamp() const;

  // The fields of a document, or the elements of an array.
  FieldIterator begin() const;
  static std::default_sentinel_t end() { return {}; }
  bool empty() const;
  size_t count() const;
  std::string_view first_name() const;
  Value first() const;
  Value operator[](std::string_view name) const;
  // Follows "a.b.c" through documents. Stops at an array, and returns it.
  Value at_path(std::string_view path) const;

  // The same type and the same bytes. For the server's equality, compare ordered keys.
  bool operator==(const Value&) const = default;

 private:
  Type type_ = Type::missing;
  std::string_view bytes_;
};

inline constexpr Value kNull(Type::null, {});

struct Field {
  std::string_view name;
  Value value;
};

// Throws Error on bytes that are not BSON; it never reads outside them.
class FieldIterator {
 public:
  explicit FieldIterator(std::string_view fields) : rest_(fields) { ++*this; }

  const Field& operator*() const { return field_; }
  const Field* operator->() const { return &field_; }
  FieldIterator& operator++();
  bool operator==(std::default_sentinel_t /*end*/) const { return !field_.value.present(); }
  // The encoded fields after the current one.
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  Field field_;
};

// A Value that owns its bytes. C++ scalars convert to it, so that documents can be written as literals.
// Values that point into a non-empty container stay valid when it is moved.
class Owned : public Value {
 public:
  Owned() = default;
  Owned(Type type, std::string bytes);
  // NOLINTBEGIN(google-explicit-constructor)
  Owned(Value value) : Owned(value.type(), std::string(value.bytes())) {}
  Owned(std::nullptr_t) : Owned(Type::null, {}) {}
  Owned(bool flag) : Owned(Type::boolean, std::string(1, flag ? '\1' : '\0')) {}
  Owned(int32_t number);
  Owned(int64_t number);
  Owned(double number);
  Owned(std::string_view text);
  Owned(const char* text) : Owned(std::string_view(text)) {}
  Owned(const std::string& text) : Owned(std::string_view(text)) {}
  Owned(Date date);
  Owned(Timestamp time);
  // NOLINTEND(google-explicit-constructor)

  Owned(const Owned& other);
  Owned(Owned&& other) noexcept;
  Owned& operator=(Owned other) noexcept;
  ~Owned();

 private:
  void point_at_storage(Type type) { Value::operator=(Value(type, storage_)); }

  std::string storage_;
};

// Whether one of a container's own values has that type.
bool has_value(Value values, Type type);

// 0 for a scalar, 1 for a container of scalars, and so on.
int nesting_of(Value value);

// The second in which it was made. The value must be an ObjectId.
Date time_of_object_id(Value id);

// A value as the state store keeps it: the type byte, then the bytes.
std::string pack(Value value);
void append_packed(std::string& out, Value value);
Value unpack(std::string_view packed);

}  // namespace viewtide::bson
