#pragma once

#include <string>
#include <vector>

#include "bson/shell/python.h"
#include "bson/shell_parser.h"

// Calls of what a script does not define: constructors, `aggregate`, and the methods of its result. Each
// function throws SyntaxError at the callee.
namespace viewtide::bson {

// `enclosing` are the fields whose values are being worked out, outermost first.
Owned call_constructor(const Handle& callee, const CallArguments& arguments,
                       const std::vector<std::string>& enclosing);

PastedPipeline call_aggregate(const Handle& collection, const CallArguments& arguments);

// For a method of aggregate's result. False for one that only runs it or says how, as `toArray` does. Throws
// for one that does anything else.
bool sets_option(size_t offset, std::string_view method);
void set_option(size_t offset, std::string_view method, const CallArguments& arguments,
                PastedPipeline& pasted);

}  // namespace viewtide::bson
