#pragma once

#include <optional>
#include <string>

#include "bson/value.h"

namespace viewtide::bson {

// One line in mongosh's notation, which parse_value reads back to the same bytes.
std::string to_text(Value value);
// The same, cut to a length that suits a message.
std::string to_brief_text(Value value);

// One line of relaxed Extended JSON.
std::string to_json(Value value);
// Nothing if libbson does not accept the text.
std::optional<Owned> from_json(std::string_view json);

bool is_utf8(std::string_view text);

}  // namespace viewtide::bson
