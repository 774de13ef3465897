#include "analyzers/fixes/surroundings.h"

#include "analyzers/program/notebook.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

bool is_among_targets(const Node& target, Symbol name) {
  if (target.is(Syntax::Name)) return target.name() == name;
  const bool is_group = target.is(Syntax::Tuple) || target.is(Syntax::List) || target.is(Syntax::Starred);
  return is_group &&
         std::ranges::any_of(target.children(), [&](const Node& part) { return is_among_targets(part, name); });
}

bool takes(const Node& function, Symbol name) {
  return std::ranges::count(ast::Function(function).parameters(), name, &Node::name) > 0;
}

}  // namespace

bool binds_itself(const Node& node, Symbol name) {
  const auto has_it = [&](const Node& target) { return is_among_targets(target, name); };
  switch (node.kind) {
    case Syntax::Assign:
    case Syntax::Augmented:
    case Syntax::Annotated:
    case Syntax::Walrus: return std::ranges::any_of(ast::Assignment(node).targets(), has_it);
    case Syntax::For: return has_it(ast::For(node).target());
    case Syntax::WithItem: return has_it(ast::WithItem(node).target());
    case Syntax::Global:
    case Syntax::Nonlocal:
    case Syntax::Delete: return std::ranges::any_of(node.children(), has_it);
    default: return false;
  }
}

Surroundings::Surroundings(const SourceFile& file, const Node& node)
    : file(file), around(enclosing(file.outline().tree.root(), node)), body(&file.outline().tree.root()) {
  if (around.empty()) around = {&node, body};
  for (const Node* outer : around) {
    if (statement == nullptr && is_statement(*outer)) statement = outer;
    if (function != nullptr || !outer->is(Syntax::Function)) continue;
    // A decorator or a default is evaluated outside the function.
    const Node& own_body = ast::Function(*outer).body();
    if (outer != &node && !node.is(Syntax::Parameter) && std::ranges::count(around, &own_body) == 0) continue;
    function = outer;
    body = &own_body;
  }
}

const Node* Surroundings::parent_of(const Node& inner) const {
  const auto found = std::ranges::find(around, &inner);
  return found != around.end() && found + 1 != around.end() ? *(found + 1) : nullptr;
}

bool Surroundings::is_plain_statement() const {
  const auto runs_apart = [](const Node* node) {
    return node->is(Syntax::Lambda) || is_choice(*node) || ast::is_comprehension(*node);
  };
  return statement != nullptr && ast::is_value_statement(*statement) &&
         std::none_of(around.begin(), std::ranges::find(around, statement), runs_apart);
}

bool Surroundings::can_rebind(Symbol name) const {
  if (const auto& notebook = file.outline().notebook; notebook != nullptr && function == nullptr)
    return notebook->can_rebind(name, around.front()->range.begin);
  if (function == nullptr || is_parameter(name)) return true;
  bool is_bound = false;
  walk(*body, [&](const Node& node) {
    is_bound = is_bound || binds_itself(node, name);
    return !is_bound && !ast::is_definition(node);
  });
  return is_bound;
}

bool Surroundings::is_local(Symbol name) const {
  return std::ranges::any_of(around, [&](const Node* outer) {
    return outer->is(Syntax::Function) && (takes(*outer, name) || binds(*outer, name));
  });
}

bool Surroundings::is_parameter(Symbol name) const { return function != nullptr && takes(*function, name); }

bool Surroundings::is_carried_round(Symbol name) const {
  const auto loop = std::ranges::find_if(around, [](const Node* outer) { return ast::is_loop(*outer); });
  return loop != around.end() && !binds(**loop, name, {0, statement->range.begin});
}

bool Surroundings::is_mentioned_later(const Node& part) const {
  const std::string_view sought = part.range.in(file.text);
  return has_node(*body, {statement->range.end, UINT32_MAX},
                  [&](const Node& node) { return node.kind == part.kind && node.range.in(file.text) == sought; });
}

std::vector<const Node*> find_all(const Node& root, const std::function<bool(const Node&)>& test) {
  std::vector<const Node*> found;
  walk(root, [&](const Node& node) {
    const bool passes = test(node);
    if (passes) found.push_back(&node);
    return !passes;
  });
  return found;
}

bool has_name(const Node& root, Symbol name) {
  return has_node(root, {0, UINT32_MAX}, [&](const Node& node) {
    return (node.is(Syntax::Name) || node.is(Syntax::Parameter)) && node.name() == name;
  });
}

bool binds(const Node& root, Symbol name, Range range) {
  return has_node(root, range, [&](const Node& node) { return binds_itself(node, name); });
}

bool returns_within(const Node& function, Range range) {
  const auto ends_search = [](const Node& node) { return node.is(Syntax::Return) || node.is(Syntax::Function); };
  return std::ranges::any_of(find_all(ast::Function(function).body(), ends_search),
                             [&](const Node* node) { return node->is(Syntax::Return) && range.contains(node->range); });
}

const Node* first_statement(const Node& body) {
  const auto statements = body.children();
  const auto first = std::ranges::find_if_not(statements, is_docstring);
  return first == statements.end() ? nullptr : &*first;
}

bool is_dotted_name(const Node& node) {
  return node.is(Syntax::Name) || (node.is(Syntax::Attribute) && is_dotted_name(ast::Attribute(node).object()));
}

const Node* keyword_of(const Node& call, Symbol keyword) {
  return call.is(Syntax::Call) ? ast::Call(call).keyword(keyword) : nullptr;
}

}  // namespace torchvet
