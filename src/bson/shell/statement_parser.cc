#include <algorithm>

#include "bson/shell/expression_parser.h"

namespace viewtide::bson {
namespace {

// `module.exports` or `exports`, or a member of either.
bool names_exports(const Node& target) {
  const Node& head = target.kind == Node::Kind::path ? target.children.front() : target;
  return head.kind == Node::Kind::name && (head.name == "module" || head.name == "exports");
}

class StatementParser final : public ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  Node whole_expression() {
    Node value = expression();
    if (!scanner().at_end()) scanner().fail_expecting("nothing more");
    return value;
  }

  Node whole_text() {
    Node block{Node::Kind::block};
    do {
      statement(block, Place::top);
    } while (!scanner().at_end());
    return block;
  }

  // Of what has been read so far.
  bool has_read_javascript() { return signs().javascript || signs().bare_key; }

  bool has_read_python() {
    const LanguageSigns& seen = signs();
    if (seen.javascript) return false;
    if (seen.python || scanner().has_seen_hash_comment()) return true;
    if (seen.bare_key || seen.bare.empty()) return false;
    if (!seen.ambiguous_key) return true;
    throw SyntaxError(*seen.ambiguous_key,
                      "JavaScript takes this key as it is written, and Python takes the variable's value. "
                      "Write the field's name in quotes");
  }

 private:
  enum class Place { top, javascript_function, python_function };

  Node braced_block() override {
    Node block{Node::Kind::block, scanner().offset()};
    expect("{");
    while (!scanner().accept("}")) statement(block, Place::javascript_function);
    return block;
  }

  void statement(Node& block, Place place) {
    const size_t offset = scanner().offset();
    const bool exported = scanner().accept_word("export");
    if (scanner().accept_word("const") || scanner().accept_word("let") || scanner().accept_word("var")) {
      declarations(block, exported);
    } else if (skip_import() || skip_type_declaration()) {
    } else if (exported && (scanner().accept_word("default") || scanner().accept("=") || scanner().at("{"))) {
      add(block, Node::Kind::exporting, offset, expression());
    } else if (place != Place::top && scanner().accept_word("return")) {
      if (scanner().indentation()) {
        throw SyntaxError(offset, "this returns nothing; put the value on its line");
      }
      add(block, Node::Kind::returning, offset, expression());
    } else if (place == Place::top && scanner().accept_word("use")) {
      block.children.push_back({Node::Kind::use, offset, database_name()});
    } else if (!function_declaration(block, place)) {
      expression_or_assignment(block, place);
    }
    while (scanner().accept(";") || scanner().accept(",")) {
    }
  }

  static Node& add(Node& block, Node::Kind kind, size_t offset, Node child) {
    Node& statement = block.children.emplace_back(Node{kind, offset});
    statement.children.push_back(std::move(child));
    return statement;
  }

  static void bind(Node& block, Node pattern, Node value) {
    const size_t offset = pattern.offset;
    add(block, Node::Kind::binding, offset, std::move(pattern)).children.push_back(std::move(value));
  }

  void declarations(Node& block, bool exported) {
    signs().javascript = true;
    do {
      const Node variable = pattern();
      if (scanner().accept(":")) skip_type();
      expect("=");
      bind(block, variable, expression());
      if (exported && variable.kind == Node::Kind::name) {
        add(block, Node::Kind::exporting, variable.offset, variable).name = variable.name;
      }
    } while (scanner().accept(","));
  }

  std::string database_name() {
    if (!scanner().accept("(")) return name("a database's name");
    const auto quoted = scanner().accept_string();
    if (!quoted) scanner().fail_expecting("a name in quotes");
    expect(")");
    return *quoted;
  }

  // What is imported stays unknown, and is refused only where its value is needed.
  bool skip_import() {
    const bool from = scanner().accept_word("from");
    if (!from && !scanner().accept_word("import")) return false;
    bool quotes_module = false;
    while (!scanner().at_end() && !scanner().indentation() && !scanner().at(";")) {
      quotes_module = scanner().accept_string().has_value();
      if (!quotes_module && !scanner().skip_brackets() && !scanner().accept_name() &&
          !scanner().accept(",") && !scanner().accept(".") && !scanner().accept("*")) {
        scanner().fail_expecting("the end of the import");
      }
    }
    (quotes_module ? signs().javascript : signs().python) = true;
    return true;
  }

  bool skip_type_declaration() {
    ShellScanner ahead = scanner();
    const bool is_interface = ahead.accept_word("interface");
    if ((!is_interface && !ahead.accept_word("type")) || !ahead.accept_name()) return false;
    scanner().accept_name();
    skip_type();
    while (scanner().accept("=") || scanner().accept_word("extends") || scanner().accept(",")) skip_type();
    if (is_interface && !scanner().skip_brackets()) scanner().fail_expecting("`{`");
    return true;
  }

  bool function_declaration(Node& block, Place place) {
    ShellScanner ahead = scanner();
    ahead.accept_word("async");
    const bool is_python = place == Place::top && ahead.accept_word("def");
    if (!is_python && !ahead.accept_word("function")) return false;
    const size_t offset = scanner().offset();
    const size_t indentation = scanner().indentation().value_or(0);
    scanner() = ahead;
    const Node variable{Node::Kind::name, offset, name("a function's name")};
    bind(block, variable, is_python ? python_function(offset, indentation) : function(offset));
    // JavaScript lets a function be called before it is declared.
    block.children.back().name = is_python ? "" : "hoisted";
    return true;
  }

  Node python_function(size_t offset, size_t indentation) {
    signs().python = true;
    Node function{Node::Kind::function, offset};
    function.children.push_back({Node::Kind::block, offset});
    parameters(function);
    if (scanner().accept("->")) skip_type();
    expect(":");
    while (!scanner().at_end() && scanner().indentation().value_or(SIZE_MAX) > indentation) {
      statement(function.children.front(), Place::python_function);
    }
    return function;
  }

  void expression_or_assignment(Node& block, Place place) {
    const size_t offset = scanner().offset();
    Node first = expression();
    if (first.kind == Node::Kind::name && scanner().accept(":")) skip_type();
    if (scanner().at("==") || !scanner().accept("=")) return expression_statement(block, std::move(first));
    if (names_exports(first)) {
      const Node& last = first.kind == Node::Kind::path ? first.children.back().children.front() : first;
      add(block, Node::Kind::exporting, offset, expression()).name = last.value.as_string();
      return;
    }
    if (first.kind != Node::Kind::name || place == Place::javascript_function) {
      refuse_code(offset, "this changes a value after it was made");
    }
    signs().bare.insert(first.name);
    bind(block, std::move(first), expression());
  }

  // Compass copies stages without brackets when they are taken one at a time.
  void expression_statement(Node& block, Node first) {
    if (first.kind == Node::Kind::object) {
      Node& stages = add(block, Node::Kind::array, first.offset, Node(first));
      while (scanner().accept(",") && !scanner().at_end()) stages.children.push_back(expression());
    } else {
      block.children.push_back(std::move(first));
    }
    // A bare pipeline is the last thing in its text, and anything else ends with its line.
    const bool is_pipeline = block.children.back().kind == Node::Kind::array;
    bool ended = false;
    while (scanner().accept(";") || scanner().accept(",")) ended = true;
    if (scanner().at_end() || (!is_pipeline && (ended || scanner().indentation() || scanner().at("}")))) {
      return;
    }
    scanner().fail_expecting(is_pipeline ? "nothing after the pipeline" : "the end of the statement");
  }
};

}  // namespace

Script parse_expression(std::string_view text) {
  return {StatementParser(text, Language::javascript).whole_expression()};
}

Script parse_statements(std::string_view text, std::optional<Language> language) {
  if (language) return {StatementParser(text, *language).whole_text(), *language};
  StatementParser first(text, Language::javascript);
  std::optional<Node> root;
  try {
    root = first.whole_text();
  } catch (const SyntaxError&) {
    if (!first.has_read_python()) throw;
  }
  if (root && !first.has_read_python()) {
    return {std::move(*root), Language::javascript, !first.has_read_javascript()};
  }
  return {StatementParser(text, Language::python).whole_text(), Language::python};
}

}  // namespace viewtide::bson
