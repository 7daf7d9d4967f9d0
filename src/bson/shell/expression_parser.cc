#include "bson/shell/expression_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "bson/print.h"
#include "bson/shell/constructors.h"

namespace viewtide::bson {
namespace {

using Kind = Node::Kind;

Node constant(size_t offset, Owned value) { return {.offset = offset, .value = std::move(value)}; }

Node around(Kind kind, size_t offset, Node child, std::string name = {}) {
  Node node{kind, offset, std::move(name)};
  node.children.push_back(std::move(child));
  return node;
}

// One more level of nesting, for as long as it lives.
class Level {
 public:
  Level(int& depth, size_t offset) : depth_(depth) {
    check_nesting(offset, depth_);
    ++depth_;
  }
  ~Level() { --depth_; }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;

 private:
  int& depth_;
};

}  // namespace

void check_nesting(size_t offset, int levels) {
  if (levels <= kMaxNesting) return;
  throw SyntaxError(
      offset,
      fmt::format("nested more than {} levels deep; split the expression over several stages", kMaxNesting));
}

Node ExpressionParser::expression() {
  Node sum = operation({"+", "-"}, &ExpressionParser::product);
  while (!scanner_.indentation() && (scanner_.accept_word("as") || scanner_.accept_word("satisfies"))) {
    skip_type();
  }
  return sum;
}

Node ExpressionParser::product() { return operation({"*", "/", "%"}, &ExpressionParser::signed_value); }

// A flat list, so that a long sum is not a deep tree.
Node ExpressionParser::operation(std::initializer_list<std::string_view> operators,
                                 Node (ExpressionParser::*operand)()) {
  const auto next = [&] {
    return std::ranges::find_if(operators, [&](std::string_view symbol) {
      return scanner_.at(symbol) && !scanner_.at(std::string(symbol) + "=");
    });
  };
  Node first = (this->*operand)();
  if (next() == operators.end()) return first;
  const size_t start = first.offset;
  Node all = around(Kind::operation, start, std::move(first));
  for (const auto* symbol = next(); symbol != operators.end(); symbol = next()) {
    const size_t offset = scanner_.offset();
    scanner_.accept(*symbol);
    all.children.push_back(around(Kind::operand, offset, (this->*operand)(), std::string(*symbol)));
  }
  return all;
}

// Every recursion of values passes through here.
Node ExpressionParser::signed_value() {
  const size_t offset = scanner_.offset();
  const Level level(depth_, offset);
  if (scanner_.accept_word("await")) return signed_value();
  for (const char* sign : {"-", "+"}) {
    if (scanner_.accept(sign)) return around(Kind::sign, offset, signed_value(), sign);
  }
  Node value = path();
  if (!scanner_.accept("**")) return value;
  Node power = around(Kind::operation, offset, std::move(value));
  power.children.push_back(around(Kind::operand, offset, signed_value(), "**"));
  return power;
}

// A bracket on a new line starts a statement, as when a pipeline follows a declaration with no semicolon.
Node ExpressionParser::path() {
  const size_t start = scanner_.offset();
  const bool is_new = scanner_.accept_word("new");
  Node all = around(Kind::path, start, primary());
  all.children.front().offset = start;
  for (size_t offset = scanner_.offset();; offset = scanner_.offset()) {
    if (!scanner_.at("...") && scanner_.accept(".")) {
      all.children.push_back(around(Kind::member, offset, constant(offset, name("a name"))));
    } else if (scanner_.is_adjacent() && scanner_.accept("[")) {
      all.children.push_back(around(Kind::member, offset, expression()));
      expect("]");
    } else if (!scanner_.indentation() && (scanner_.at("(") || accept_type_arguments())) {
      all.children.push_back(call());
    } else {
      break;
    }
  }
  if (is_new && std::ranges::count(all.children, Kind::call, &Node::kind) == 0) {
    all.children.push_back({Kind::call, start});
  }
  return all.children.size() > 1 ? std::move(all) : std::move(all.children.front());
}

Node ExpressionParser::call() {
  Node call{Kind::call, scanner_.offset()};
  expect("(");
  list_until(")", call, &ExpressionParser::list_item);
  return call;
}

void ExpressionParser::list_until(std::string_view close, Node& list, Node (ExpressionParser::*item)()) {
  while (!scanner_.accept(close)) {
    list.children.push_back((this->*item)());
    if (!scanner_.accept(",") && !scanner_.at(close)) {
      scanner_.fail_expecting(fmt::format("`,` or `{}`", close));
    }
  }
}

Node ExpressionParser::list_item() {
  const size_t offset = scanner_.offset();
  if (scanner_.accept("...") || scanner_.accept("*")) return around(Kind::spread, offset, expression());
  Node item = expression();
  if (item.kind != Kind::name || scanner_.at("==") || !scanner_.accept("=")) return item;
  signs_.python = true;
  return around(Kind::keyword, offset, expression(), item.name);
}

Node ExpressionParser::primary() {
  const size_t offset = scanner_.offset();
  if (const bool is_object = scanner_.accept("{"); is_object || scanner_.accept("[")) {
    Node container{is_object ? Kind::object : Kind::array, offset};
    list_until(is_object ? "}" : "]", container,
               is_object ? &ExpressionParser::entry : &ExpressionParser::list_item);
    return container;
  }
  if (auto piece = scanner_.accept_first_piece()) return text(offset, std::move(*piece));
  if (auto string = scanner_.accept_string()) return constant(offset, *string);
  if (auto number = scanner_.accept_number()) return constant(offset, *number);
  if (auto regex = scanner_.accept_regex()) return constant(offset, *regex);
  scanner_.accept_word("async");
  if (scanner_.accept_word("function")) {
    scanner_.accept_name();
    return function(offset);
  }
  if (at_arrow()) return arrow();
  return scanner_.at("(") ? parenthesized() : word();
}

Node ExpressionParser::word() {
  const size_t offset = scanner_.offset();
  std::string word = name("a value");
  if (one_of(word, {"if", "for", "while", "do", "switch", "try", "throw", "class", "with", "lambda", "typeof",
                    "yield"})) {
    refuse_code(offset, fmt::format("`{}` cannot be evaluated", word));
  }
  signs_.python = signs_.python || one_of(word, {"True", "False", "None", "datetime"});
  signs_.javascript = signs_.javascript || one_of(word, {"true", "false", "null"});
  if (one_of(word, {"true", "True", "false", "False"})) {
    return constant(offset, one_of(word, {"true", "True"}));
  }
  if (one_of(word, {"null", "None"})) return constant(offset, nullptr);
  if (word == "Infinity") return constant(offset, std::numeric_limits<double>::infinity());
  if (word == "NaN") return constant(offset, std::numeric_limits<double>::quiet_NaN());
  return {Kind::name, offset, std::move(word)};
}

// With a comma it is one of Python's tuples.
Node ExpressionParser::parenthesized() {
  const size_t offset = scanner_.offset();
  expect("(");
  Node first = expression();
  if (!scanner_.accept(",")) {
    expect(")");
    return first;
  }
  if (signs_.javascript) refuse_code(offset, "a comma inside parentheses cannot be evaluated");
  Node tuple = around(Kind::array, offset, std::move(first));
  list_until(")", tuple, &ExpressionParser::list_item);
  return tuple;
}

Node ExpressionParser::entry() {
  const size_t offset = scanner_.offset();
  if (scanner_.accept("...") || scanner_.accept("**")) return around(Kind::spread, offset, expression());
  Node entry = around(Kind::entry, offset, key());
  const std::string& shorthand = entry.children.front().name;
  if (!shorthand.empty() && language_ == Language::javascript && (scanner_.at(",") || scanner_.at("}"))) {
    entry.children.push_back({Kind::name, offset, shorthand});
    return entry;
  }
  if (scanner_.at(".")) throw SyntaxError(offset, "a field's name with a dot needs quotes, like 'a.b'");
  expect(":");
  entry.children.push_back(expression());
  return entry;
}

// A bare key of JavaScript's is a constant that has a `name` too.
Node ExpressionParser::key() {
  const size_t offset = scanner_.offset();
  if (language_ == Language::python) return expression();
  if (scanner_.accept("[")) {
    Node computed = around(Kind::text, offset, expression());
    expect("]");
    return computed;
  }
  if (auto piece = scanner_.accept_first_piece()) return text(offset, std::move(*piece));
  if (auto string = scanner_.accept_string()) return constant(offset, *string);
  if (auto number = scanner_.accept_number()) return constant(offset, to_json(*number));
  const std::string word = name("a field's name or `}`");
  if (word.starts_with('$')) signs_.javascript = true;
  signs_.bare.contains(word) ? static_cast<void>(signs_.ambiguous_key = offset)
                             : static_cast<void>(signs_.bare_key = true);
  return {.offset = offset, .name = word, .value = word};
}

Node ExpressionParser::text(size_t offset, ShellScanner::Piece piece) {
  (piece.quote == '`' ? signs_.javascript : signs_.python) = true;
  Node text = around(Kind::text, offset, constant(offset, piece.text));
  while (!piece.last) {
    text.children.push_back(expression());
    if (!scanner_.at("}")) scanner_.fail_expecting("`}`");
    piece = scanner_.next_piece(piece.quote);
    text.children.push_back(constant(offset, piece.text));
  }
  return text;
}

bool ExpressionParser::at_arrow() {
  if (language_ == Language::python) return false;
  ShellScanner ahead = scanner_;
  if (ahead.accept_name()) return ahead.at("=>");
  return ahead.at("(") && ahead.skip_brackets() && (ahead.at("=>") || ahead.at(":"));
}

Node ExpressionParser::arrow() {
  signs_.javascript = true;
  Node function = around(Kind::function, scanner_.offset(), {});
  scanner_.at("(") ? parameters(function) : function.children.push_back(parameter());
  if (scanner_.accept(":")) skip_type();
  expect("=>");
  const size_t offset = scanner_.offset();
  function.children.front() =
      scanner_.at("{") ? body() : around(Kind::block, offset, around(Kind::returning, offset, expression()));
  function.value = construct(function.offset, "Code", {scanner_.text_since(function.offset)});
  return function;
}

Node ExpressionParser::function(size_t offset) {
  signs_.javascript = true;
  const Level level(depth_, offset);
  Node function = around(Kind::function, offset, {});
  accept_type_arguments();
  parameters(function);
  if (scanner_.accept(":")) skip_type();
  function.children.front() = body();
  function.value = construct(offset, "Code", {scanner_.text_since(offset)});
  return function;
}

// A function that is meant for the server, or is never called, may hold any JavaScript.
Node ExpressionParser::body() {
  if (!scanner_.at("{")) scanner_.fail_expecting("`{`");
  const ShellScanner start = scanner_;
  try {
    return braced_block();
  } catch (const SyntaxError& error) {
    scanner_ = start;
    if (scanner_.skip_brackets()) return {Kind::unreadable, error.offset(), error.what()};
    throw SyntaxError(start.offset(), "this function is never closed; end it with }, or give it as a string");
  }
}

void ExpressionParser::parameters(Node& function) {
  expect("(");
  list_until(")", function, &ExpressionParser::parameter);
}

Node ExpressionParser::parameter() {
  const size_t offset = scanner_.offset();
  const bool takes_rest = scanner_.accept("...");
  Node parameter = around(Kind::parameter, offset, pattern(), takes_rest ? "..." : "");
  scanner_.accept("?");
  if (scanner_.accept(":")) skip_type();
  if (!scanner_.at("=>") && scanner_.accept("=")) parameter.children.push_back(expression());
  return parameter;
}

// Each parameter of an object has the name of the field that it takes.
Node ExpressionParser::pattern() {
  const size_t offset = scanner_.offset();
  if (!scanner_.accept("{")) return {Kind::name, offset, name("a variable's name")};
  const Level level(depth_, offset);
  Node object{Kind::object, offset};
  while (!scanner_.accept("}")) {
    const size_t at = scanner_.offset();
    const std::string field = name("a field's name or `}`");
    Node& part = object.children.emplace_back(
        around(Kind::parameter, at, scanner_.accept(":") ? pattern() : Node{Kind::name, at, field}, field));
    if (scanner_.accept("=")) part.children.push_back(expression());
    if (!scanner_.accept(",") && !scanner_.at("}")) scanner_.fail_expecting("`,` or `}`");
  }
  return object;
}

void ExpressionParser::skip_type() {
  const Level level(depth_, scanner_.offset());
  scanner_.accept("|");
  do {
    while (scanner_.accept_word("readonly") || scanner_.accept_word("typeof") ||
           scanner_.accept_word("keyof")) {
    }
    if (!scanner_.skip_brackets() && !scanner_.accept_string() && !scanner_.accept_number()) {
      do {
        name("a type");
      } while (scanner_.accept("."));
      accept_type_arguments();
    }
    while (scanner_.is_adjacent() && scanner_.at("[") && scanner_.skip_brackets()) {
    }
  } while (scanner_.accept("|") || scanner_.accept("&"));
}

bool ExpressionParser::accept_type_arguments() {
  if (!scanner_.is_adjacent() || !scanner_.accept("<")) return false;
  do {
    skip_type();
  } while (scanner_.accept(",") || scanner_.accept_word("extends"));
  expect(">");
  return true;
}

std::string ExpressionParser::name(std::string_view wanted) {
  if (const auto word = scanner_.accept_name()) return std::string(*word);
  scanner_.fail_expecting(wanted);
}

void ExpressionParser::expect(std::string_view symbol) {
  if (!scanner_.accept(symbol)) scanner_.fail_expecting(fmt::format("`{}`", symbol));
}

}  // namespace viewtide::bson
