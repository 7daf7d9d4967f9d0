#pragma once

#include <string>

#include "bson/value.h"

// Encodes values so that their bytes compare as the server's $cmp compares the values, with the simple
// collation. Values that the server holds equal (1, 1.0, NumberDecimal("1.00")) share one key, so a key
// cannot be decoded. No key is a prefix of another, so keys can be concatenated. The encoding is part of the
// stored format.
namespace viewtide::bson {

void append_ordered_key(std::string& out, Value value);
std::string ordered_key(Value value);

// Whether the server puts the two in one type bracket, the only place where $gt and $lt in a query compare.
bool same_bracket(Value left, Value right);

}  // namespace viewtide::bson
