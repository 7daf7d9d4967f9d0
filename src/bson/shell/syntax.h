#pragma once

#include <string>
#include <vector>

#include "bson/shell/scanner.h"

// The syntax tree of pasted code: the part of JavaScript, TypeScript and Python that builds constants.
namespace viewtide::bson {

constexpr int kMaxNesting = 100;

struct Node {
  // Each kind says what its `children` are.
  enum class Kind {
    // Expressions.
    constant,   // none; it has a `value`
    name,       // none
    array,      // expressions and spreads
    object,     // entries and spreads
    text,       // the expressions whose text is joined
    sign,       // the operand; `name` is + or -
    operation,  // an expression, then operands
    path,       // an expression, then members and calls
    function,   // a block, then parameters; `value` is its text as BSON code, for JavaScript
    // Their parts.
    entry,      // the key and the value
    spread,     // the expression
    operand,    // the expression; `name` is the operator before it
    member,     // the key
    call,       // expressions, spreads and keywords
    keyword,    // the value of the argument `name`
    parameter,  // a pattern, which is a name or an object of parameters; then perhaps a default
    // Statements. An expression may be one too.
    block,       // statements
    unreadable,  // none; a function's body that is not understood, with the reason in `name`
    binding,     // a pattern and the value
    exporting,   // the value
    returning,   // the value
    use,         // none; `name` is the database
  };

  Kind kind = Kind::constant;
  size_t offset = 0;
  std::string name;
  std::vector<Node> children;
  Owned value;
};

struct Script {
  Node root;
  Language language = Language::javascript;
  bool is_guessed = false;  // nothing in the text shows its language
};

// These throw SyntaxError.
Script parse_expression(std::string_view text);
// Works out the language from the text, unless it is given. The root is a block.
Script parse_statements(std::string_view text, std::optional<Language> language);

// Throws if that is more than kMaxNesting.
void check_nesting(size_t offset, int levels);

}  // namespace viewtide::bson
