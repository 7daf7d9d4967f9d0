#pragma once

#include <set>

#include "bson/shell/syntax.h"

namespace viewtide::bson {

// What has been seen of a text's language. The two disagree on `{ a: 1 }`, '\d' and `4 / 2`.
struct LanguageSigns {
  bool javascript = false;
  bool python = false;
  bool bare_key = false;                    // that names no variable, and so is likely JavaScript's
  std::optional<size_t> ambiguous_key;      // one that does
  std::set<std::string, std::less<>> bare;  // the variables assigned without `const`, as Python has them
};

// Reads expressions by recursive descent. A function's body is left to the class that knows statements.
class ExpressionParser {
 public:
  ExpressionParser(std::string_view text, Language language)
      : scanner_(text, language), language_(language) {}
  virtual ~ExpressionParser() = default;

 protected:
  // At the opening brace.
  virtual Node braced_block() = 0;

  Node expression();
  // After the word `function` and any name.
  Node function(size_t offset);
  // Adds them to a function, from the opening parenthesis on.
  void parameters(Node& function);
  Node pattern();
  // TypeScript's or Python's, after its colon.
  void skip_type();
  std::string name(std::string_view wanted);
  void expect(std::string_view symbol);

  ShellScanner& scanner() { return scanner_; }
  LanguageSigns& signs() { return signs_; }

 private:
  Node operation(std::initializer_list<std::string_view> operators, Node (ExpressionParser::*operand)());
  Node product();
  Node signed_value();
  Node path();
  Node call();
  Node primary();
  Node word();
  Node parenthesized();
  Node list_item();
  Node entry();
  Node key();
  Node text(size_t offset, ShellScanner::Piece piece);
  Node parameter();
  Node arrow();
  Node body();
  bool at_arrow();
  bool accept_type_arguments();
  void list_until(std::string_view close, Node& list, Node (ExpressionParser::*item)());

  ShellScanner scanner_;
  Language language_;
  LanguageSigns signs_;
  int depth_ = 0;
};

}  // namespace viewtide::bson
