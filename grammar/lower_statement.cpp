#include <algorithm>
#include <utility>

#include "grammar/lowering.h"

namespace torchvet {

using P = Production;

Node Lowering::statement(const Concrete& node) {
  const Range range = node.range;
  switch (node.kind) {
    case P::expression_statement:
      if (node[0].is(P::assignment) || node[0].is(P::augmented_assignment)) return assignment(node[0]);
      return make(Syntax::Expression, range, {sequence_or_single(node)});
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
    case P::import_from_statement: return import(node);
    case P::type_alias_statement: return make(Syntax::TypeAlias, range, elements(node));
    default: return make(Syntax::Broken, range);
  }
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
    if (is_word_byte(source_[at]) || source_[at] == '.' || source_[at] == '*') name += source_[at];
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
  if (!from) return make(Syntax::Import, node.range, aliases);
  Node result = make(Syntax::ImportFrom, node.range, aliases);
  result.value = static_cast<std::uint32_t>(dotted(node[0]));
  return result;
}

/// The children that a header gives its statement, before the block.
Lowering::Nodes Lowering::header_parts(std::string_view keyword, const Concrete& node) {
  if (keyword == "for") return {element(node[0]), element(node[1])};
  if (keyword == "match") return {element(node[1])};
  if (keyword == "with") return with_items(node[0]);
  if (keyword == "except") return handler_parts(node[0]);
  if (keyword == "def") return {parameters(node[1]), node[2].is(P::type) ? expression(node[2]) : Node{}};
  if (keyword == "class")
    return {make(Syntax::Group, node[0].range, node[1].is(P::argument_list) ? elements(node[1]) : Nodes{})};
  if (keyword != "case") return {expression(node[0])};
  const Nodes items = patterns(node);
  const Concrete& guard = node[node.count() - 2];
  return {items.size() == 1 && !has_token(node, ",") ? items.front() : make(Syntax::List, node.range, items),
          guard.is(P::if_clause) ? expression(guard[0]) : Node{}};
}

Lowering::Nodes Lowering::with_items(const Concrete& node) {
  Nodes parts;
  const auto add = [&](const Concrete& item) {
    as_target_ = {};
    const Node manager = expression(item);
    parts.push_back(make(Syntax::WithItem, item.range, {manager, as_target_}));
  };
  for (const Concrete& item : node.named()) {
    if (item[0].is(P::tuple) && node.count() == 1 && item[0].count() > 0) {
      for (const Concrete& inner : item[0].named()) add(inner);
    } else {
      add(item[0]);
    }
  }
  return parts;
}

Lowering::Nodes Lowering::handler_parts(const Concrete& node) {
  as_target_ = {};
  Nodes types;
  for (const Concrete& item : node.named()) types.push_back(element(item[0]));
  return {types.size() == 1 && !has_token(node, ",") ? types.front() : make(Syntax::Tuple, node.range, types),
          as_target_};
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
