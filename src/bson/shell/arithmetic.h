#pragma once

#include "bson/builder.h"
#include "bson/shell/scanner.h"

// What operators make of constants. Each throws SyntaxError at `offset`.
namespace viewtide::bson {

// `symbol` is one of + - * / % **.
Owned calculate(size_t offset, Language language, Value left, std::string_view symbol, Value right);
// `symbol` is + or -.
Owned with_sign(size_t offset, std::string_view symbol, Value value);
// As a template string or a computed key spells the value.
std::string spelled(size_t offset, Language language, Value value);

}  // namespace viewtide::bson
