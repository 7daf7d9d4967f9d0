#include "bson/shell/arithmetic.h"

#include <fmt/core.h>

#include <cmath>

#include "bson/print.h"

namespace viewtide::bson {
namespace {

// JavaScript has one kind of number, and the shell sends a whole one as an integer.
Owned javascript_number(double number) {
  const bool whole = std::trunc(number) == number && std::abs(number) <= 0x1p53;
  return whole ? narrowest_integer(static_cast<int64_t>(number)) : Owned(number);
}

double operand(size_t offset, Value value) {
  if (value.is(Type::date)) return static_cast<double>(value.as_date().time_since_epoch().count());
  if (value.is_number() && !value.is(Type::decimal)) return value.as_double();
  throw SyntaxError(offset, fmt::format("cannot do arithmetic on {}; use $add, $multiply and the like",
                                        to_brief_text(value)));
}

double result_of(Language language, double left, std::string_view symbol, double right) {
  if (symbol == "+") return left + right;
  if (symbol == "-") return left - right;
  if (symbol == "*") return left * right;
  if (symbol == "/") return left / right;
  if (symbol == "**") return std::pow(left, right);
  return language == Language::python ? left - right * std::floor(left / right) : std::fmod(left, right);
}

}  // namespace

Owned calculate(size_t offset, Language language, Value left, std::string_view symbol, Value right) {
  if (symbol == "+" && left.is(Type::string) && right.is(Type::string)) {
    return std::string(left.as_string()).append(right.as_string());
  }
  const bool is_python = language == Language::python;
  if (symbol == "+" && is_python && left.is(Type::array) && right.is(Type::array)) {
    return concatenated(left, right);
  }
  const double result = result_of(language, operand(offset, left), symbol, operand(offset, right));
  const bool is_float = is_python && (symbol == "/" || left.is(Type::real) || right.is(Type::real));
  return is_float ? Owned(result) : javascript_number(result);
}

Owned with_sign(size_t offset, std::string_view symbol, Value value) {
  if (symbol == "+") return javascript_number(operand(offset, value));
  if (value.is(Type::real)) return -value.as_double();
  if (value.is(Type::int64) && value.as_int64() > 0) return narrowest_integer(-value.as_int64());
  return javascript_number(-operand(offset, value));
}

std::string spelled(size_t offset, Language language, Value value) {
  if (value.is(Type::string)) return std::string(value.as_string());
  if (value.is(Type::int32) || value.is(Type::int64)) return std::to_string(value.as_int64());
  // Outside this range the two languages and fmt each have their own notation.
  const double size = std::abs(value.as_double());
  if (value.is(Type::real) && size >= 1e-4 && size < 1e15) {
    const bool shows_point = language == Language::python && std::trunc(size) == size;
    return fmt::format("{}{}", value.as_double(), shows_point ? ".0" : "");
  }
  refuse_code(offset, fmt::format("{} cannot be made into text with certainty", to_brief_text(value)));
}

}  // namespace viewtide::bson
