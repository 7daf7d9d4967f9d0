#pragma once

#include <map>
#include <string>
#include <variant>

#include "bson/shell/handle.h"
#include "bson/shell/syntax.h"

namespace viewtide::bson {

struct Scope;

struct Closure {
  const Node* function;
  Scope* scope;
  const Scope* defaults;  // by parameter; Python works them out where the function is defined
};

// What an expression comes to. A Duration is Python's timedelta.
using Meaning = std::variant<Owned, Closure, Handle, Duration>;

struct Scope {
  const Scope* outer = nullptr;
  std::map<std::string, Meaning, std::less<>> variables;
};

}  // namespace viewtide::bson
