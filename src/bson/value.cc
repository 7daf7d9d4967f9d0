#include "bson/value.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "bson/decimal.h"

namespace viewtide::bson {
namespace {

constexpr size_t kBeyondInline = sizeof(std::string);
constexpr size_t kLengthSize = 4;
constexpr size_t kEmptyContainerSize = 5;

[[noreturn]] void malformed() { throw Error("malformed BSON"); }

size_t stated_length(std::string_view bytes, size_t least) {
  if (bytes.size() < kLengthSize) malformed();
  const size_t length = load<uint32_t>(bytes.data());
  if (length < least) malformed();
  return length;
}

size_t past_terminator(std::string_view bytes, size_t from) {
  const size_t terminator = bytes.find('\0', from);
  if (terminator == std::string_view::npos) malformed();
  return terminator + 1;
}

size_t value_size(Type type, std::string_view bytes) {
  switch (type) {
    case Type::undefined:
    case Type::null:
    case Type::min_key:
    case Type::max_key: return 0;
    case Type::boolean: return 1;
    case Type::int32: return 4;
    case Type::real:
    case Type::date:
    case Type::timestamp:
    case Type::int64: return 8;
    case Type::object_id: return 12;
    case Type::decimal: return 16;
    case Type::string:
    case Type::code:
    case Type::symbol: return kLengthSize + stated_length(bytes, 1);
    case Type::db_pointer: return kLengthSize + stated_length(bytes, 1) + 12;
    case Type::binary: return kLengthSize + 1 + stated_length(bytes, 0);
    case Type::document:
    case Type::array:
    case Type::code_with_scope: return stated_length(bytes, kEmptyContainerSize);
    case Type::regex: return past_terminator(bytes, past_terminator(bytes, 0));
    case Type::missing: break;
  }
  malformed();
}

template <typename Number>
std::string bytes_of(Number number) {
  std::string bytes;
  append_little_endian(bytes, number);
  return bytes;
}

std::string string_bytes(std::string_view text) {
  std::string bytes = bytes_of(static_cast<uint32_t>(text.size() + 1));
  bytes += text;
  bytes += '\0';
  return bytes;
}

}  // namespace

bool Value::is_truthy() const {
  if (is(Type::boolean)) return bytes_[0] != 0;
  return is_number() ? as_double() != 0 : !is_nullish();
}

std::string_view Value::as_string() const {
  if (!is(Type::string) && !is(Type::symbol) && !is(Type::code)) return {};
  return bytes_.substr(kLengthSize, bytes_.size() - kLengthSize - 1);
}

std::string_view Value::as_binary() const { return is(Type::binary) ? bytes_.substr(kLengthSize + 1) : ""; }

int64_t Value::as_int64() const {
  if (is(Type::int32)) return load<int32_t>(bytes_.data());
  if (is(Type::int64)) return load<int64_t>(bytes_.data());
  const double number = as_double();
  return number >= -0x1p63 && number < 0x1p63 ? static_cast<int64_t>(number) : 0;
}

double Value::as_double() const {
  switch (type_) {
    case Type::real: return load<double>(bytes_.data());
    case Type::int32: return load<int32_t>(bytes_.data());
    case Type::int64: return static_cast<double>(load<int64_t>(bytes_.data()));
    case Type::decimal: return Decimal(*this).nearest_double();
    default: return 0;
  }
}

Date Value::as_date() const { return Date(Duration(is(Type::date) ? load<int64_t>(bytes_.data()) : 0)); }

Timestamp Value::as_timestamp() const {
  if (!is(Type::timestamp)) return {};
  return {.seconds = load<uint32_t>(bytes_.data() + 4), .increment = load<uint32_t>(bytes_.data())};
}

FieldIterator Value::begin() const {
  return FieldIterator(empty() ? "" : bytes_.substr(kLengthSize, bytes_.size() - kEmptyContainerSize));
}

bool Value::empty() const { return !is_container() || bytes_.size() <= kEmptyContainerSize; }

size_t Value::count() const {
  size_t total = 0;
  for (auto field = begin(); field != end(); ++field) ++total;
  return total;
}

std::string_view Value::first_name() const { return begin()->name; }

Value Value::first() const { return begin()->value; }

Value Value::operator[](std::string_view name) const {
  for (const Field& field : *this) {
    if (field.name == name) return field.value;
  }
  return {};
}

Value Value::at_path(std::string_view path) const {
  const size_t dot = path.find('.');
  const Value child = (*this)[path.substr(0, dot)];
  if (dot == std::string_view::npos || child.is(Type::array)) return child;
  return child.is(Type::document) ? child.at_path(path.substr(dot + 1)) : Value();
}

FieldIterator& FieldIterator::operator++() {
  if (rest_.empty()) {
    field_ = {};
    return *this;
  }
  const auto type = static_cast<Type>(rest_[0]);
  const size_t start = past_terminator(rest_, 1);
  const size_t size = value_size(type, rest_.substr(start));
  if (size > rest_.size() - start) malformed();
  field_ = {rest_.substr(1, start - 2), Value(type, rest_.substr(start, size))};
  rest_.remove_prefix(start + size);
  return *this;
}

Owned::Owned(Type type, std::string bytes) : storage_(std::move(bytes)) {
  point_at_storage(type);
  // A short string keeps its bytes inside itself, where they would move with it.
  if (!empty() && storage_.capacity() < kBeyondInline) {
    storage_.reserve(kBeyondInline);
    point_at_storage(type);
  }
}

Owned::Owned(int32_t number) : Owned(Type::int32, bytes_of(number)) {}
Owned::Owned(int64_t number) : Owned(Type::int64, bytes_of(number)) {}
Owned::Owned(double number) : Owned(Type::real, bytes_of(number)) {}
Owned::Owned(std::string_view text) : Owned(Type::string, string_bytes(text)) {}
Owned::Owned(Date date) : Owned(Type::date, bytes_of<int64_t>(date.time_since_epoch().count())) {}
Owned::Owned(Timestamp time) : Owned(Type::timestamp, bytes_of(time.increment) + bytes_of(time.seconds)) {}

Owned::Owned(const Owned& other) : Owned(other.type(), other.storage_) {}

Owned::Owned(Owned&& other) noexcept : Owned(other.type(), std::move(other.storage_)) {
  other.point_at_storage(Type::missing);
}

Owned& Owned::operator=(Owned other) noexcept {
  storage_.swap(other.storage_);
  point_at_storage(other.type());
  return *this;
}

Owned::~Owned() = default;

bool has_value(Value values, Type type) {
  for (const Field& field : values) {
    if (field.value.is(type)) return true;
  }
  return false;
}

int nesting_of(Value value) {
  int deepest = 0;
  for (const Field& field : value) deepest = std::max(deepest, nesting_of(field.value));
  return value.is_container() ? deepest + 1 : 0;
}

Date time_of_object_id(Value id) {
  return Date(std::chrono::seconds(__builtin_bswap32(load<uint32_t>(id.bytes().data()))));
}

std::string pack(Value value) {
  std::string packed;
  append_packed(packed, value);
  return packed;
}

void append_packed(std::string& out, Value value) {
  (out += static_cast<char>(value.type())) += value.bytes();
}

Value unpack(std::string_view packed) {
  return packed.empty() ? Value() : Value(static_cast<Type>(packed[0]), packed.substr(1));
}

}  // namespace viewtide::bson
