#include "bson/shell/evaluator.h"

#include <fmt/core.h>

#include <deque>
#include <span>
#include <variant>

#include "base/text.h"
#include "bson/print.h"
#include "bson/shell/arithmetic.h"
#include "bson/shell/calls.h"
#include "bson/shell/constructors.h"
#include "bson/shell/pipeline_choice.h"

namespace viewtide::bson {
namespace {

// Variables, functions and concatenation can make much more than the text holds, so their work is counted.
constexpr size_t kMaxCopiedBytes = 8 * kMaxTextBytes;
constexpr int kMaxStepsInCalls = 200'000;
constexpr int kMaxDepth = 6 * kMaxNesting;

// A later field takes the place of an earlier one only by way of a spread.
class Fields {
 public:
  enum class From { entry, spread };

  void set(size_t offset, const std::string& name, Owned value, From from) {
    if (name.find('\0') != std::string::npos) throw SyntaxError(offset, "a field's name cannot hold a NUL");
    const auto [place, added] = places_.try_emplace(name, fields_.size(), from);
    if (added) return static_cast<void>(fields_.emplace_back(place->first, std::move(value)));
    if (from == From::entry && std::exchange(place->second.second, from) == From::entry) {
      throw SyntaxError(offset, fmt::format("`{}` appears twice in this document, and the shell would "
                                            "keep only the last; remove one, or join them with $and",
                                            shortened(name, 40)));
    }
    fields_[place->second.first].value = std::move(value);
  }

  Owned finish() const {
    DocumentBuilder document;
    for (const Entry& field : fields_) document.add(field.name, field.value);
    return document.finish();
  }

 private:
  std::map<std::string, std::pair<size_t, From>> places_;
  std::vector<Entry> fields_;
};

class Evaluator {
 public:
  explicit Evaluator(Language language) : language_(language) {}

  Owned value_of(const Node& node) { return as_value(node.offset, evaluate(node)); }

  FoundPipeline pipeline_of(const Node& block) {
    run(block);
    if (!has_aggregated_) {
      const auto& [offset, meaning] = choice_.chosen();
      found_.offset = offset;
      found_.pasted.stages = PipelineChoice::stages_in(as_value(offset, meaning));
    }
    if (found_.pasted.database.empty()) found_.pasted.database = database_;
    return std::move(found_);
  }

 private:
  using Kind = Node::Kind;

  // Gives what the block returns, if it does.
  std::optional<Meaning> run(const Node& block) {
    if (block.kind == Kind::unreadable) throw SyntaxError(block.offset, block.name);
    for (const Node& statement : block.children) {
      count_step(statement.offset);
      if (statement.kind == Kind::binding && !statement.name.empty()) {
        bind(statement.children.front(), evaluate(statement.children.back()));
      }
    }
    for (const Node& statement : block.children) {
      if (statement.kind == Kind::returning) return evaluate(statement.children.front());
      if (statement.kind == Kind::use) {
        database_ = statement.name;
      } else if (statement.kind != Kind::binding || statement.name.empty()) {
        execute(statement);
      }
    }
    return std::nullopt;
  }

  void execute(const Node& statement) {
    const bool is_expression = statement.kind != Kind::binding && statement.kind != Kind::exporting;
    const Node& expression = is_expression ? statement : statement.children.back();
    PipelineChoice::Candidate candidate{expression.offset, evaluate(expression)};
    if (statement.kind == Kind::binding) bind(statement.children.front(), candidate.meaning);
    if (calls_ > 0) return;
    statement.kind == Kind::exporting ? choice_.note_export(statement.name, std::move(candidate))
                                      : choice_.note_statement(std::move(candidate));
  }

  void bind(const Node& pattern, Meaning meaning) {
    if (pattern.kind == Kind::name) {
      scope_->variables.insert_or_assign(pattern.name, std::move(meaning));
      return;
    }
    for (const Node& part : pattern.children) {
      count_step(part.offset);
      const auto* whole = std::get_if<Owned>(&meaning);
      const bool is_given = whole == nullptr || (*whole)[part.name].present();
      if (whole != nullptr) count_copy(part.offset, *whole);
      bind_parameter(part,
                     is_given ? std::optional(member_of(part.offset, meaning, part.name)) : std::nullopt);
    }
  }

  // One that is not given is refused only where it is used.
  void bind_parameter(const Node& parameter, std::optional<Meaning> given) {
    const Node& pattern = parameter.children.front();
    const auto* handle = given ? std::get_if<Handle>(&*given) : nullptr;
    const bool is_absent = !given || (handle != nullptr && handle->name == "undefined");
    if (is_absent && parameter.children.size() > 1) given = evaluate(parameter.children.back());
    bind(pattern, given ? std::move(*given) : Handle{.offset = parameter.offset, .name = pattern.name});
  }

  Meaning evaluate(const Node& node) {
    count_step(node.offset);
    if (++depth_ > kMaxDepth) {
      refuse_code(node.offset, "functions call each other too deeply, or without end");
    }
    Meaning meaning = meaning_of(node);
    --depth_;
    if (const auto* value = std::get_if<Owned>(&meaning)) {
      if (node.kind == Kind::name || node.kind == Kind::text || (calls_ > 0 && node.kind == Kind::constant)) {
        count_copy(node.offset, *value);
      }
      if (node.kind == Kind::array || node.kind == Kind::object) {
        check_nesting(node.offset, nesting_of(*value) - 1);
      }
    }
    return meaning;
  }

  Meaning meaning_of(const Node& node) {
    switch (node.kind) {
      case Kind::constant: return node.value;
      case Kind::name: return variable(node);
      case Kind::array: return array_from(node);
      case Kind::object: return object_from(node);
      case Kind::text: return text_from(node);
      case Kind::sign: return with_sign(node.offset, node.name, value_of(node.children.front()));
      case Kind::operation: return operation(node);
      case Kind::path: return path(node);
      case Kind::function: return closure_of(node);
      default: refuse_code(node.offset, "this cannot be evaluated here");
    }
  }

  Owned as_value(size_t offset, Meaning meaning) {
    if (auto* value = std::get_if<Owned>(&meaning)) return std::move(*value);
    if (const auto* handle = std::get_if<Handle>(&meaning)) return handle->value();
    const auto* closure = std::get_if<Closure>(&meaning);
    if (closure == nullptr || !closure->function->value.present()) {
      throw SyntaxError(
          offset, "BSON has no such value; write a length of time in milliseconds, and code as a string");
    }
    count_copy(offset, closure->function->value);
    return closure->function->value;
  }

  Meaning variable(const Node& node) const {
    for (const Scope* scope = scope_; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->variables.find(node.name); found != scope->variables.end()) {
        return found->second;
      }
    }
    return Handle::named(node.offset, node.name);
  }

  Owned spread(const Node& node, Type type) {
    Owned value = value_of(node.children.front());
    if (value.is(type)) return value;
    throw SyntaxError(node.offset, fmt::format("{} cannot be spread into {}", to_brief_text(value),
                                               type == Type::array ? "an array" : "a document"));
  }

  Owned array_from(const Node& node) {
    ArrayBuilder elements;
    for (const Node& child : node.children) {
      child.kind == Kind::spread ? elements.add_all(spread(child, Type::array))
                                 : elements.add(value_of(child));
    }
    return elements.finish();
  }

  Owned object_from(const Node& node) {
    Fields fields;
    for (const Node& child : node.children) {
      if (child.kind == Kind::spread) {
        const Owned others = spread(child, Type::document);
        for (const auto& [name, value] : others) {
          fields.set(child.offset, std::string(name), value, Fields::From::spread);
        }
        continue;
      }
      const std::string name = spelled(child.offset, language_, value_of(child.children.front()));
      enclosing_.push_back(name);
      fields.set(child.offset, name, value_of(child.children.back()), Fields::From::entry);
      enclosing_.pop_back();
    }
    Owned value = unwrap_extended_json(node.offset, fields.finish());
    if (enclosing_.empty()) found_.stage_offsets.emplace(value.bytes(), node.offset);
    return value;
  }

  Owned text_from(const Node& node) {
    std::string text;
    for (const Node& child : node.children) text += spelled(child.offset, language_, value_of(child));
    return text;
  }

  Owned operation(const Node& node) {
    Owned left = value_of(node.children.front());
    for (const Node& operand : std::span(node.children).subspan(1)) {
      Meaning right = evaluate(operand.children.front());
      const auto* length = std::get_if<Duration>(&right);
      if (length != nullptr && left.is(Type::date) && one_of(operand.name, {"+", "-"})) {
        const Owned sum = calculate(operand.offset, language_, left, operand.name, Owned(length->count()));
        left = construct(operand.offset, "ISODate", {sum});
        continue;
      }
      left = calculate(operand.offset, language_, left, operand.name,
                       as_value(operand.offset, std::move(right)));
      if (!left.is_number()) count_copy(operand.offset, left);
    }
    return left;
  }

  Meaning path(const Node& node) {
    Meaning current = evaluate(node.children.front());
    for (auto part = node.children.begin() + 1; part != node.children.end(); ++part) {
      count_step(part->offset);
      if (part->kind == Kind::call) {
        current = call(current, *part);
        continue;
      }
      const std::string key = spelled(part->offset, language_, value_of(part->children.front()));
      const bool is_method = part + 1 != node.children.end() && part[1].kind == Kind::call;
      current = is_method ? call_method(current, key, *++part) : member_of(part->offset, current, key);
    }
    return current;
  }

  static Meaning member_of(size_t offset, const Meaning& whole, const std::string& key) {
    if (const auto* handle = std::get_if<Handle>(&whole)) return handle->member(key);
    const auto* value = std::get_if<Owned>(&whole);
    if (value == nullptr || !(*value)[key].present()) {
      refuse_code(offset, fmt::format("this has no field `{}`", shortened(key, 40)));
    }
    return Owned((*value)[key]);
  }

  Meaning call_method(const Meaning& object, const std::string& method, const Node& given) {
    const auto* handle = std::get_if<Handle>(&object);
    if (handle == nullptr) {
      refuse_code(given.offset, fmt::format(".{}() cannot be evaluated", shortened(method, 40)));
    }
    if (method == "catch" || method == "finally") return *handle;
    if (handle->kind == Handle::Kind::cursor) {
      if (sets_option(given.offset, method)) {
        set_option(given.offset, method, arguments_of(given), found_.pasted);
      }
      return *handle;
    }
    if (Handle::selects(method)) {
      // A name that only the application knows is left to the configuration.
      const Meaning chosen = given.children.empty() ? Meaning() : evaluate(given.children.front());
      const auto* text = std::get_if<Owned>(&chosen);
      return handle->selected(method, text != nullptr ? text->as_string() : "");
    }
    if (method != "aggregate") {
      if (handle->kind == Handle::Kind::collection && !handle->member(method).after_harmless_call()) {
        refuse_code(given.offset, fmt::format("expected `.aggregate(`, found .{}()", shortened(method, 40)));
      }
      return call(handle->member(method), given);
    }
    const CallArguments arguments = arguments_of(given);
    if (std::exchange(has_aggregated_, true)) {
      throw SyntaxError(given.offset,
                        "this is a second call of aggregate; give each pipeline a view of its own");
    }
    found_.pasted = call_aggregate(*handle, arguments);
    found_.offset = given.offset + 1;
    return Handle{Handle::Kind::cursor, handle->offset, "aggregate(...)"};
  }

  Meaning call(const Meaning& callee, const Node& given) {
    if (const auto* closure = std::get_if<Closure>(&callee)) return call_function(*closure, given);
    const auto* handle = std::get_if<Handle>(&callee);
    if (handle == nullptr) {
      throw SyntaxError(given.offset, "this is not a function; is a comma missing before it?");
    }
    if (auto result = handle->after_harmless_call()) return std::move(*result);
    if (handle->is("list") && given.children.size() == 1) return evaluate(given.children.front());
    if (handle->is("timedelta")) return make_timedelta(*handle, arguments_of(given));
    return call_constructor(*handle, arguments_of(given), enclosing_);
  }

  CallArguments arguments_of(const Node& given) {
    CallArguments arguments;
    Fields keywords;
    for (auto& [name, meaning] : meanings_of(given)) {
      Owned value = as_value(given.offset, std::move(meaning));
      name.empty() ? arguments.positional.push_back(std::move(value))
                   : keywords.set(given.offset, name, std::move(value), Fields::From::entry);
    }
    arguments.keywords = keywords.finish();
    return arguments;
  }

  // Each with its keyword, if it has one.
  std::vector<std::pair<std::string, Meaning>> meanings_of(const Node& given) {
    std::vector<std::pair<std::string, Meaning>> all;
    for (const Node& argument : given.children) {
      if (argument.kind == Kind::spread) {
        const Owned many = spread(argument, Type::array);
        for (const Field& one : many) all.emplace_back("", Owned(one.value));
      } else if (argument.kind == Kind::keyword) {
        all.emplace_back(argument.name, evaluate(argument.children.front()));
      } else {
        all.emplace_back("", evaluate(argument));
      }
    }
    return all;
  }

  Closure closure_of(const Node& function) {
    if (language_ == Language::javascript) return {&function, scope_, nullptr};
    Scope& defaults = scopes_.emplace_back();
    for (const Node& parameter : std::span(function.children).subspan(1)) {
      if (parameter.children.size() == 1) continue;
      defaults.variables.insert_or_assign(parameter.children.front().name,
                                          evaluate(parameter.children.back()));
    }
    return {&function, scope_, &defaults};
  }

  Meaning call_function(const Closure& closure, const Node& given) {
    std::deque<Meaning> positional;
    std::map<std::string, Meaning> keywords;
    for (auto& [name, meaning] : meanings_of(given)) {
      name.empty() ? positional.push_back(std::move(meaning))
                   : static_cast<void>(keywords[name] = std::move(meaning));
    }
    Scope* const caller = std::exchange(scope_, &scopes_.emplace_back(closure.scope));
    ++calls_;
    for (const Node& parameter : std::span(closure.function->children).subspan(1)) {
      count_step(parameter.offset);
      std::optional<Meaning> argument = take_argument(parameter, positional, keywords);
      if (!argument && closure.defaults != nullptr && parameter.children.size() > 1) {
        argument = closure.defaults->variables.at(parameter.children.front().name);
      }
      bind_parameter(parameter, std::move(argument));
    }
    if (!keywords.empty()) {
      throw SyntaxError(given.offset,
                        fmt::format("this function has no parameter `{}`", keywords.begin()->first));
    }
    std::optional<Meaning> result = run(closure.function->children.front());
    --calls_;
    scope_ = caller;
    return result ? std::move(*result)
                  : Handle{.offset = given.offset, .name = "a function with no return (...)"};
  }

  std::optional<Meaning> take_argument(const Node& parameter, std::deque<Meaning>& positional,
                                       std::map<std::string, Meaning>& keywords) {
    if (!parameter.name.empty()) {
      ArrayBuilder rest;
      for (Meaning& meaning : std::exchange(positional, {})) {
        rest.add(as_value(parameter.offset, std::move(meaning)));
      }
      return rest.finish();
    }
    if (positional.empty()) {
      auto named = keywords.extract(parameter.children.front().name);
      return named ? std::optional(std::move(named.mapped())) : std::nullopt;
    }
    Meaning first = std::move(positional.front());
    positional.pop_front();
    return first;
  }

  void count_step(size_t offset) {
    if (calls_ > 0 && ++steps_ > kMaxStepsInCalls) {
      refuse_code(offset, fmt::format("the functions take more than {} steps", kMaxStepsInCalls));
    }
  }

  void count_copy(size_t offset, Value value) {
    copied_bytes_ += value.bytes().size();
    if (copied_bytes_ > kMaxCopiedBytes) {
      throw SyntaxError(
          offset, "variables, functions and + expand to more than 8 MiB; keep large data in a collection");
    }
  }

  Language language_;
  std::deque<Scope> scopes_{1};  // a closure may outlive its call, so all are kept
  Scope* scope_ = &scopes_.front();
  std::vector<std::string> enclosing_;  // the fields whose values are being worked out, outermost first
  FoundPipeline found_;
  bool has_aggregated_ = false;
  std::string database_;
  PipelineChoice choice_;
  size_t copied_bytes_ = 0;
  int steps_ = 0;
  int calls_ = 0;
  int depth_ = 0;
};

}  // namespace

Owned evaluate_expression(const Script& script) { return Evaluator(script.language).value_of(script.root); }

FoundPipeline evaluate_statements(const Script& script) {
  return Evaluator(script.language).pipeline_of(script.root);
}

}  // namespace viewtide::bson
