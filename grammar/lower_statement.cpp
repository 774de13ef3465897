#include <algorithm>
#include <utility>

#include "grammar/lowering.h"

namespace torchvet {

using P = Production;

Tree Lowering::run(const Concrete& module) && {
  tree_.nodes.reserve(module.extent);
  Node root = block(module);
  root.distance = static_cast<std::uint32_t>(tree_.nodes.size()) - root.distance;
  tree_.nodes.push_back(root);
  tree_.nodes.shrink_to_fit();
  return std::move(tree_);
}

Node Lowering::make(Syntax kind, Range range, std::span<const Node> children) {
  const auto first = static_cast<std::uint32_t>(tree_.nodes.size());
  for (Node child : children) {
    child.distance = child.size == 0 ? 0 : static_cast<std::uint32_t>(tree_.nodes.size()) - child.distance;
    tree_.nodes.push_back(child);
  }
  return {.kind = kind, .range = range, .distance = first, .size = static_cast<std::uint32_t>(children.size())};
}

Node Lowering::named(Node node, Range name) const {
  node.value = static_cast<std::uint32_t>(intern(name.in(source_)));
  return node;
}

Node Lowering::block(const Concrete& node) {
  Nodes statements;
  add_statements(node, statements);
  return make(Syntax::Block, node.range, statements);
}

void Lowering::add_statements(const Concrete& node, Nodes& statements) {
  for (const Concrete& child : node.named()) {
    if (child.is(P::Error) || child.is(P::block)) add_statements(child, statements);
    else statements.push_back(statement(child));
  }
}

Node Lowering::statement(const Concrete& node) {
  const Range range = node.range;
  switch (node.kind) {
    case P::expression_statement: return expression_statement(node);
    case P::return_statement: return make(Syntax::Return, range, {optional(node[0])});
    case P::delete_statement:
      return make(Syntax::Delete, range, elements(node[0].is(P::expression_list) ? node[0] : node));
    case P::pass_statement: return make(Syntax::Pass, range);
    case P::break_statement: return make(Syntax::Break, range);
    case P::continue_statement: return make(Syntax::Continue, range);
    case P::raise_statement: return make(Syntax::Raise, range, {optional(node[0]), optional(node[1])});
    case P::assert_statement: return make(Syntax::Assert, range, {expression(node[0]), optional(node[1])});
    case P::global_statement: return make(Syntax::Global, range, elements(node));
    case P::nonlocal_statement: return make(Syntax::Nonlocal, range, elements(node));
    case P::import_statement:
    case P::import_from_statement:
    case P::future_import_statement: return import(node);
    case P::if_statement: return if_statement(node);
    case P::while_statement:
      return make(Syntax::While, range, {expression(node[0]), block(node[1]), else_block(node[2])});
    case P::for_statement:
      return make(Syntax::For, range, {element(node[0]), element(node[1]), block(node[2]), else_block(node[3])});
    case P::with_statement: return with_statement(node);
    case P::try_statement: return try_statement(node);
    case P::match_statement: return match_statement(node);
    case P::type_alias_statement: return make(Syntax::TypeAlias, range, elements(node));
    case P::function_definition:
    case P::class_definition: return definition(node, {});
    case P::decorated_definition: {
      Nodes decorators;
      for (const Concrete& child : node.named()) {
        if (child.is(P::decorator)) decorators.push_back(expression(child[0]));
        else if (!child.is(P::Error)) return definition(child, decorators);
      }
      return make(Syntax::Broken, range);
    }
    default: return make(Syntax::Broken, range);
  }
}

Node Lowering::expression_statement(const Concrete& node) {
  if (node[0].is(P::assignment) || node[0].is(P::augmented_assignment)) return assignment(node[0]);
  if (node[0].is(P::identifier)) {
    const auto line =
        std::ranges::lower_bound(scan_.lines, node.range.begin, {}, [](const LogicalLine& l) { return l.range.begin; });
    if (line != scan_.lines.end() && line->broken && line->range.begin == node.range.begin)
      return broken_statement(line->range);
  }
  return make(Syntax::Expression, node.range, {sequence_or_single(node)});
}

Node Lowering::broken_statement(Range line) {
  const std::string_view text = line.in(source_);
  const auto stop = text.find_first_of("=.[(");
  Nodes names;
  if (stop != std::string_view::npos && text[stop] == '=') {
    for (std::uint32_t at = line.begin; at < line.begin + stop; ++at) {
      const std::uint32_t begin = at;
      while (is_word_byte(source_[at])) ++at;
      if (at > begin) names.push_back(named(make(Syntax::Name, {begin, at}), {begin, at}));
    }
  }
  return make(Syntax::Broken, line, names);
}

Node Lowering::assignment(const Concrete& node) {
  if (node.is(P::augmented_assignment)) return operation(Syntax::Augmented, node);
  if (node[1].is(P::type))
    return make(Syntax::Annotated, node.range, {expression(node[0]), expression(node[1]), optional(node[2])});
  Nodes parts;
  const Concrete* link = &node;
  for (; link->is(P::assignment); link = &(*link)[1]) parts.push_back(expression((*link)[0]));
  parts.push_back(element(*link));
  return make(Syntax::Assign, node.range, parts);
}

Symbol Lowering::dotted(const Concrete& node) const {
  std::string name;
  for (std::uint32_t at = node.range.begin; at < node.range.end; ++at) {
    if (scan_.clean[at] != ' ' && scan_.clean[at] != '\t') name += source_[at];
  }
  return intern(name);
}

Node Lowering::import(const Concrete& node) {
  const bool from = node.is(P::import_from_statement);
  Nodes aliases;
  for (const Concrete& child : node.named()) {
    if (from && &child == &node[0]) continue;
    const bool renamed = child.is(P::aliased_import);
    aliases.push_back(make(Syntax::Alias, child.range, {renamed ? expression(child[1]) : Node{}}));
    aliases.back().value = static_cast<std::uint32_t>(dotted(renamed ? child[0] : child));
  }
  if (node.is(P::import_statement)) return make(Syntax::Import, node.range, aliases);
  Node result = make(Syntax::ImportFrom, node.range, aliases);
  result.value = static_cast<std::uint32_t>(from ? dotted(node[0]) : "__future__"_sym);
  return result;
}

Node Lowering::if_statement(const Concrete& node) {
  std::vector<const Concrete*> arms{&node};
  Node otherwise = make(Syntax::Block, {node.range.end, node.range.end});
  for (const Concrete& child : node.named()) {
    if (child.is(P::elif_clause)) arms.push_back(&child);
    if (child.is(P::else_clause)) otherwise = else_block(child);
  }
  while (true) {
    const Concrete& arm = *arms.back();
    const Range range{arm.range.begin, node.range.end};
    const Node result = make(Syntax::If, range, {expression(arm[0]), block(arm[1]), otherwise});
    arms.pop_back();
    if (arms.empty()) return result;
    otherwise = make(Syntax::Block, range, {result});
  }
}

Node Lowering::with_statement(const Concrete& node) {
  Nodes parts;
  const auto add = [&](const Concrete& item) {
    as_target_ = {};
    const Node manager = expression(item);
    parts.push_back(make(Syntax::WithItem, item.range, {manager, as_target_}));
  };
  for (const Concrete& item : node[0].named()) {
    if (item[0].is(P::tuple) && node[0].count() == 1 && item[0].count() > 0) {
      for (const Concrete& inner : item[0].named()) add(inner);
    } else {
      add(item[0]);
    }
  }
  parts.push_back(block(node[1]));
  return make(Syntax::With, node.range, parts);
}

Node Lowering::try_statement(const Concrete& node) {
  Nodes handlers;
  Node otherwise = make(Syntax::Block, {node.range.end, node.range.end});
  Node finally = otherwise;
  for (const Concrete& clause : node.named()) {
    if (clause.is(P::else_clause)) otherwise = else_block(clause);
    if (clause.is(P::finally_clause)) finally = else_block(clause);
    if (!clause.is(P::except_clause)) continue;
    as_target_ = {};
    Nodes types;
    for (const Concrete& child : clause.named()) {
      if (!child.is(P::block)) types.push_back(expression(child));
    }
    const Node name = as_target_;
    if (types.empty()) types.emplace_back();
    const Node type = types.size() == 1
                          ? types.front()
                          : make(Syntax::Tuple, {types.front().range.begin, types.back().range.end}, types);
    handlers.push_back(make(Syntax::Handler, clause.range, {type, name, block(clause[clause.count() - 1])}));
  }
  return make(Syntax::Try, node.range, {block(node[0]), make(Syntax::Group, node.range, handlers), otherwise, finally});
}

Node Lowering::match_statement(const Concrete& node) {
  Nodes parts{sequence_or_single(node)};
  for (const Concrete& clause : node[node.count() - 1].named()) {
    if (!clause.is(P::case_clause)) continue;
    const Nodes items = patterns(clause);
    const Node matched =
        items.size() == 1 && !has_token(clause, ",") ? items.front() : make(Syntax::List, clause.range, items);
    const Concrete& guard = clause[clause.count() - 2];
    parts.push_back(
        make(Syntax::Case, clause.range,
             {matched, guard.is(P::if_clause) ? expression(guard[0]) : Node{}, block(clause[clause.count() - 1])}));
  }
  return make(Syntax::Match, node.range, parts);
}

Node Lowering::definition(const Concrete& node, const Nodes& decorators) {
  const Node group = make(Syntax::Group, node.range, decorators);
  const Node body = block(node[node.count() - 1]);
  if (node.is(P::class_definition)) {
    const Node bases = make(Syntax::Group, node[0].range, node[1].is(P::argument_list) ? elements(node[1]) : Nodes{});
    return named(make(Syntax::Class, node.range, {group, bases, body}), node[0].range);
  }
  const Node returns = node[2].is(P::type) ? expression(node[2]) : Node{};
  return named(make(Syntax::Function, node.range, {group, parameters(node[1]), returns, body}), node[0].range);
}

Node Lowering::parameters(const Concrete& node) {
  Nodes list;
  Operator ordinary = Operator::None;
  for (const Concrete& child : node.named()) {
    if (child.is(P::keyword_separator)) ordinary = Operator::KeywordOnly;
    if (child.is(P::keyword_separator) || child.is(P::positional_separator)) continue;
    const bool typed = child.is(P::typed_parameter) || child.is(P::typed_default_parameter);
    const Concrete& head = typed || child.is(P::default_parameter) ? child[0] : child;
    const bool splat = head.is(P::list_splat_pattern) || head.is(P::dictionary_splat_pattern);
    const Node annotation = typed ? element(child[1]) : Node{};
    const Node fallback = &head == &child ? Node{} : optional(child[typed ? 2 : 1]);
    const Range name = (splat ? head[0] : head).range;
    Node parameter = named(make(Syntax::Parameter, name, {annotation, fallback}), name);
    parameter.op = head.is(P::dictionary_splat_pattern) ? Operator::VariadicKeywords : ordinary;
    if (head.is(P::list_splat_pattern) || star_before(head) != nullptr) {
      parameter.op = Operator::Variadic;
      ordinary = Operator::KeywordOnly;
    }
    list.push_back(parameter);
  }
  return make(Syntax::Group, node.range, list);
}

}  // namespace torchvet
