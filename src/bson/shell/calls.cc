#include "bson/shell/calls.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/print.h"
#include "bson/shell/constructors.h"

namespace viewtide::bson {
namespace {

// In a query, '$$NOW' would be text and match nothing.
std::string advice_on_now(const std::vector<std::string>& enclosing) {
  constexpr std::string_view kEarlier = "Three days ago is { $subtract: ['$$NOW', 3 * 24 * 60 * 60 * 1000] }";
  const auto last = std::ranges::find_if(enclosing.rbegin(), enclosing.rend(), [](const std::string& name) {
    return one_of(name, {"$match", "$expr"});
  });
  if (!enclosing.empty() && (last == enclosing.rend() || *last == "$expr")) {
    return fmt::format("use '$$NOW'. {}", kEarlier);
  }
  std::string field = "at";
  std::string comparison = enclosing.empty() ? "$gte" : "$eq";
  for (auto name = last.base(); name != enclosing.end(); ++name) {
    if (!name->starts_with('$')) field = *name;
    if (one_of(*name, {"$gt", "$gte", "$lt", "$lte", "$ne"})) comparison = *name;
  }
  return fmt::format(
      "use '$$NOW', which a query evaluates only under $expr: {{ $match: {{ $expr: {{ {}: [{}, '$$NOW'] }} "
      "}} }}. {}",
      comparison, to_brief_text(Owned("$" + field)), kEarlier);
}

bool reads_clock(const Handle& callee, const CallArguments& arguments) {
  if (callee.is("Date") || callee.is("ISODate") || callee.is("moment") || callee.is("dayjs")) {
    return arguments.positional.empty();
  }
  return callee.is("now") || callee.is("utcnow") || callee.is("today") || callee.is("time.time");
}

void add_options(size_t offset, Value options, PastedPipeline& pasted) {
  if (!options.is(Type::document)) {
    throw SyntaxError(offset, "aggregate takes a pipeline and a document of options");
  }
  for (const auto& [name, value] : options) pasted.options = with(pasted.options, name, value);
}

}  // namespace

Owned call_constructor(const Handle& callee, const CallArguments& arguments,
                       const std::vector<std::string>& enclosing) {
  if (reads_clock(callee, arguments)) {
    throw SyntaxError(callee.offset, fmt::format("{}() would fix the moment at which the file is read; {}",
                                                 callee.name, advice_on_now(enclosing)));
  }
  if (auto value = construct_in_python(callee, arguments)) return std::move(*value);
  if (arguments.positional.size() == 1 && (callee.is("Object.freeze") || callee.is("Collation"))) {
    return arguments.positional.front();
  }
  if (callee.is("Collation") && arguments.positional.empty()) return arguments.keywords;
  if (!arguments.keywords.empty()) {
    refuse_code(callee.offset, fmt::format("{}() cannot be evaluated", shortened(callee.name, 60)));
  }
  return construct(callee.offset, callee.name, arguments.positional);
}

PastedPipeline call_aggregate(const Handle& collection, const CallArguments& arguments) {
  PastedPipeline pasted{.database = collection.database, .collection = collection.collection};
  const std::vector<Owned>& given = arguments.positional;
  const bool bracketed = !given.empty() && given.front().is(Type::array);
  pasted.stages = bracketed ? given.front() : array_of(given);
  if (bracketed && given.size() > 1) {
    add_options(collection.offset, given.size() == 2 ? Value(given.back()) : Value(), pasted);
  }
  if (const Value named = arguments.keywords["pipeline"]; named.present()) pasted.stages = named;
  add_options(collection.offset, with(arguments.keywords, "pipeline", {}), pasted);
  return pasted;
}

bool sets_option(size_t offset, std::string_view method) {
  if (one_of(method, {"collation", "hint", "option"})) return true;
  if (one_of(method,
             {"toArray", "to_list", "pretty", "exec", "next", "hasNext", "close", "cursor", "lean", "session",
              "read", "readConcern", "batchSize", "batch_size", "maxTimeMS", "comment", "allowDiskUse"})) {
    return false;
  }
  refuse_code(offset,
              fmt::format("{}() does more with the result than run the pipeline", shortened(method, 40)));
}

void set_option(size_t offset, std::string_view method, const CallArguments& arguments,
                PastedPipeline& pasted) {
  if (arguments.positional.size() != 1) {
    throw SyntaxError(offset, fmt::format("{}() takes one value", method));
  }
  const Owned& value = arguments.positional.front();
  add_options(offset, method == "option" ? value : doc(method, value), pasted);
}

}  // namespace viewtide::bson
