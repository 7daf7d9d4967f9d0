#include "bson/shell_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "bson/shell_constructors.h"

namespace viewtide::bson {
namespace {

// Variables and concatenation can make much more than the text holds, so what they copy is counted.
constexpr size_t kMaxCopiedBytes = 8 * kMaxTextBytes;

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

Owned negated(size_t offset, Value value) {
  if (value.is(Type::real)) return -value.as_double();
  if (value.is(Type::int64) && value.as_int64() > 0) return narrowest_integer(-value.as_int64());
  return javascript_number(-operand(offset, value));
}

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

class Parser {
 public:
  explicit Parser(std::string_view text) : scanner_(text) {}

  Owned whole_value() {
    Owned value = sum();
    if (!scanner_.at_end()) scanner_.fail_expecting("nothing more");
    return value;
  }

  // Declarations and `use`, then the pipeline: bare, in a call of aggregate, or as the last declaration.
  PastedPipeline whole_pipeline() {
    while (statement()) scanner_.accept(";");
    if (scanner_.accept_word("db")) {
      aggregate_call();
    } else if (!scanner_.at_end() || !pasted_.stages.present()) {
      stages_at_ = scanner_.offset();
      pasted_.stages = stages(sum());
    }
    while (scanner_.accept(";") || scanner_.accept(",")) {
    }
    if (!scanner_.at_end()) scanner_.fail_expecting("nothing after the pipeline");
    check_stages();
    return std::move(pasted_);
  }

 private:
  bool statement() {
    if (scanner_.accept_word("use")) {
      pasted_.database = scanner_.at("(") ? string_argument() : std::string(name("a database's name"));
      return true;
    }
    if (!scanner_.accept_word("const") && !scanner_.accept_word("let") && !scanner_.accept_word("var")) {
      return false;
    }
    const std::string_view variable = name("a variable's name");
    expect("=");
    if (scanner_.at("db.") || scanner_.at("db[")) return false;
    stages_at_ = scanner_.offset();
    pasted_.stages = variables_[variable] = sum();
    return true;
  }

  void aggregate_call() {
    for (std::string member = member_name(); member != "aggregate" || !scanner_.at("(");
         member = member_name()) {
      if (member == "getSiblingDB") {
        pasted_.database = string_argument();
        continue;
      }
      if (!pasted_.collection.empty()) pasted_.collection += '.';
      pasted_.collection += member == "getCollection" ? string_argument() : member;
    }
    stages_at_ = scanner_.offset() + 1;
    const std::vector<Owned> given = arguments();
    const bool bracketed = !given.empty() && given[0].is(Type::array);
    pasted_.stages = bracketed ? given[0] : array_of(given);
    if (bracketed && given.size() > 1) pasted_.options = given[1];
    if (bracketed && (given.size() > 2 || !given.back().is_container())) {
      throw SyntaxError(stages_at_, "aggregate takes a pipeline and a document of options");
    }
    while (scanner_.accept(".")) {
      if (!scanner_.accept_word("toArray") && !scanner_.accept_word("pretty")) {
        scanner_.fail_expecting("toArray() or pretty()");
      }
      arguments();
    }
  }

  std::string member_name() {
    if (scanner_.accept(".")) return std::string(name("a collection's name or `aggregate`"));
    if (!scanner_.accept("[")) scanner_.fail_expecting("`.aggregate(`");
    std::string member = string("a collection's name in quotes");
    expect("]");
    return member;
  }

  // Compass copies stages without brackets when they are taken one at a time.
  Owned stages(Owned first) {
    if (!first.is(Type::document)) return first;
    ArrayBuilder all;
    all.add(first);
    while (scanner_.accept(",") && !scanner_.at_end()) all.add(sum());
    return all.finish();
  }

  void check_stages() const {
    if (!pasted_.stages.is(Type::array)) {
      throw SyntaxError(stages_at_, "a pipeline is an array of stages, like [{ $match: { ... } }]");
    }
    int position = 0;
    for (const auto& [index, stage] : pasted_.stages) {
      ++position;
      if (stage.is(Type::document) && stage.count() == 1 && stage.first_name().starts_with('$')) continue;
      const auto written = shallow_documents_.find(stage.bytes());
      throw SyntaxError(
          written == shallow_documents_.end() ? stages_at_ : written->second,
          fmt::format("stage {} must be a document with one field, like {{ $match: {{ ... }} }}", position));
    }
  }

  Owned sum() {
    Owned left = product();
    while (scanner_.at("+") || scanner_.at("-")) {
      const size_t offset = scanner_.offset();
      const bool adding = scanner_.accept("+") || !scanner_.accept("-");
      const Owned right = product();
      if (adding && left.is(Type::string) && right.is(Type::string)) {
        left = std::string(left.as_string()).append(right.as_string());
        count_copy(offset, left);
      } else {
        left = javascript_number(operand(offset, left) + (adding ? 1 : -1) * operand(offset, right));
      }
    }
    return left;
  }

  Owned product() {
    Owned left = signed_value();
    for (size_t offset = scanner_.offset();; offset = scanner_.offset()) {
      if (scanner_.accept("*")) {
        left = javascript_number(operand(offset, left) * operand(offset, signed_value()));
      } else if (scanner_.accept("/")) {
        left = javascript_number(operand(offset, left) / operand(offset, signed_value()));
      } else if (scanner_.accept("%")) {
        left = javascript_number(std::fmod(operand(offset, left), operand(offset, signed_value())));
      } else {
        return left;
      }
    }
  }

  // Every recursion passes through here.
  Owned signed_value() {
    const size_t offset = scanner_.offset();
    check_nesting(offset, depth_++);
    Owned value;
    if (scanner_.accept("-")) {
      value = negated(offset, signed_value());
    } else if (scanner_.accept("+")) {
      value = javascript_number(operand(offset, signed_value()));
    } else {
      value = primary();
      if (scanner_.accept("**")) {
        value = javascript_number(std::pow(operand(offset, value), operand(offset, signed_value())));
      }
    }
    --depth_;
    return value;
  }

  Owned primary() {
    if (scanner_.at("{")) return document();
    if (scanner_.accept("[")) return array_of(list_until("]"));
    if (scanner_.accept("(")) {
      Owned value = sum();
      expect(")");
      return value;
    }
    if (auto text = scanner_.accept_string()) return *text;
    if (auto number = scanner_.accept_number()) return *number;
    if (auto regex = scanner_.accept_regex()) return *regex;
    if (auto function = scanner_.accept_function()) return *function;
    return named_value();
  }

  Owned named_value() {
    const size_t offset = scanner_.offset();
    const bool is_new = scanner_.accept_word("new");
    std::string word(name("a value"));
    while (scanner_.accept(".")) (word += '.') += name("a name");
    if (scanner_.at("(") || is_new || word == "MinKey" || word == "MaxKey") {
      const std::vector<Owned> given = scanner_.at("(") ? arguments() : std::vector<Owned>();
      if (given.empty() && one_of(word, {"Date", "ISODate", "Date.now"})) {
        throw SyntaxError(offset, fmt::format("{}() would fix the moment at which the file is read; {}", word,
                                              advice_on_now(enclosing_)));
      }
      return construct(offset, word, given);
    }
    if (word == "true" || word == "false") return word == "true";
    if (word == "null" || word == "undefined") return nullptr;
    if (word == "Infinity") return std::numeric_limits<double>::infinity();
    if (word == "NaN") return std::numeric_limits<double>::quiet_NaN();
    if (one_of(word, {"True", "False", "None"})) {
      throw SyntaxError(offset, "this is Python; write true, false or null");
    }
    const auto variable = variables_.find(word);
    if (variable == variables_.end()) {
      throw SyntaxError(offset,
                        fmt::format("`{0}` is not defined; if it is text or a field path, write '{0}'",
                                    shortened(word, 40)));
    }
    count_copy(offset, variable->second);
    check_nesting(offset, depth_ - 1 + nesting_of(variable->second));
    return variable->second;
  }

  Owned document() {
    const size_t offset = scanner_.offset();
    expect("{");
    DocumentBuilder fields;
    std::set<std::string> names;
    while (!scanner_.accept("}")) {
      const size_t name_at = scanner_.offset();
      const std::string field = field_name();
      if (field.find('\0') != std::string::npos) {
        throw SyntaxError(name_at, "a field's name cannot hold a NUL");
      }
      if (!names.insert(field).second) {
        throw SyntaxError(name_at, fmt::format("`{}` appears twice in this document, and the shell would "
                                               "keep only the last; remove one, or join them with $and",
                                               shortened(field, 40)));
      }
      if (scanner_.at(".")) throw SyntaxError(name_at, "a field's name with a dot needs quotes, like 'a.b'");
      expect(":");
      enclosing_.push_back(field);
      fields.add(field, sum());
      enclosing_.pop_back();
      if (!scanner_.accept(",") && !scanner_.at("}")) scanner_.fail_expecting("`,` or `}`");
    }
    Owned value = unwrap_extended_json(offset, fields.finish());
    if (depth_ <= 2) shallow_documents_.emplace(value.bytes(), offset);
    return value;
  }

  std::string field_name() {
    if (auto text = scanner_.accept_string()) return *text;
    if (auto number = scanner_.accept_number()) return to_json(*number);
    return std::string(name("a field's name or `}`"));
  }

  std::vector<Owned> arguments() {
    expect("(");
    return list_until(")");
  }

  std::vector<Owned> list_until(std::string_view close) {
    std::vector<Owned> values;
    while (!scanner_.accept(close)) {
      values.push_back(sum());
      if (!scanner_.accept(",") && !scanner_.at(close)) {
        scanner_.fail_expecting(fmt::format("`,` or `{}`", close));
      }
    }
    return values;
  }

  std::string string_argument() {
    expect("(");
    std::string text = string("a name in quotes");
    expect(")");
    return text;
  }

  std::string string(std::string_view wanted) {
    if (auto text = scanner_.accept_string()) return *text;
    scanner_.fail_expecting(wanted);
  }

  std::string_view name(std::string_view wanted) {
    if (const auto word = scanner_.accept_name()) return *word;
    scanner_.fail_expecting(wanted);
  }

  void expect(std::string_view symbol) {
    if (!scanner_.accept(symbol)) scanner_.fail_expecting(fmt::format("`{}`", symbol));
  }

  static void check_nesting(size_t offset, int levels) {
    if (levels > kMaxNesting) {
      throw SyntaxError(
          offset, fmt::format("nested more than {} levels deep; split the expression over several stages",
                              kMaxNesting));
    }
  }

  void count_copy(size_t offset, Value value) {
    copied_bytes_ += value.bytes().size();
    if (copied_bytes_ > kMaxCopiedBytes) {
      throw SyntaxError(offset, "variables and + expand to more than 8 MiB; keep large data in a collection");
    }
  }

  ShellScanner scanner_;
  std::map<std::string_view, Owned, std::less<>> variables_;
  // Where each document that may turn out to be a stage was written.
  std::map<std::string, size_t, std::less<>> shallow_documents_;
  std::vector<std::string> enclosing_;  // the fields whose values are being read, outermost first
  PastedPipeline pasted_;
  size_t stages_at_ = 0;
  size_t copied_bytes_ = 0;
  int depth_ = 0;
};

std::string_view within_size_limit(std::string_view text) {
  if (text.size() > kMaxTextBytes) throw SyntaxError(0, "longer than 1 MiB; keep large data in a collection");
  return text;
}

}  // namespace

Owned parse_value(std::string_view text) { return Parser(within_size_limit(text)).whole_value(); }

PastedPipeline parse_pipeline(std::string_view text) {
  return Parser(within_size_limit(text)).whole_pipeline();
}

}  // namespace viewtide::bson
