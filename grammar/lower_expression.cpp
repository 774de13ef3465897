#include <algorithm>
#include <array>

#include "grammar/lowering.h"

namespace torchvet {

using P = Production;

namespace {

/// Whether a star before this node belongs to its first element.
bool is_bare_tuple(const Concrete& node) { return node.is(P::expression_list) || node.is(P::pattern_list); }

}  // namespace

Node Lowering::expression(const Concrete& node) {
  const Range range = node.range;
  switch (node.kind) {
    case P::identifier: return atom(node);
    case P::none: return make(Syntax::None, range);
    case P::True: return make(Syntax::True, range);
    case P::False: return make(Syntax::False, range);
    case P::ellipsis: return make(Syntax::Ellipsis, range);
    case P::integer: return literal(node);
    case P::member_type:
    case P::attribute: return named(make(Syntax::Attribute, range, {expression(node[0])}), node[1].range);
    case P::call: return call(node);
    case P::subscript: return make(Syntax::Subscript, range, {expression(node[0]), sequence_or_single(node, 1)});
    case P::generic_type: return make(Syntax::Subscript, range, {expression(node[0]), sequence_or_single(node[1])});
    case P::slice: return slice(node);
    case P::constrained_type: return make(Syntax::Slice, range, {expression(node[0]), expression(node[1]), Node{}});
    case P::keyword_argument: return named(make(Syntax::Keyword, range, {expression(node[1])}), node[0].range);
    case P::tuple_pattern:
      if (node.count() == 1 && !has_token(node, ",")) return element(node[0]);
      [[fallthrough]];
    case P::expression_list:
    case P::pattern_list:
    case P::tuple: return make(Syntax::Tuple, range, elements(node));
    case P::list_pattern:
    case P::list:
      if (source_[range.begin] != '[') return string(node);
      return make(Syntax::List, range, elements(node));
    case P::set: return make(Syntax::Set, range, elements(node));
    case P::dictionary: return make(Syntax::Dict, range, elements(node));
    case P::pair: return make(Syntax::Pair, range, {expression(node[0]), expression(node[1])});
    case P::list_splat_pattern: return make(Syntax::Starred, range, {expression(node[0])});
    case P::dictionary_splat: return make(Syntax::DoubleStarred, range, {expression(node[0])});
    case P::union_type: return append_to_union(expression(node[0]), node[1]);
    case P::binary_operator: return operation(Syntax::Binary, node);
    case P::not_operator:
    case P::unary_operator: {
      Node result = make(Syntax::Unary, range, {expression(node[0])});
      result.op = operator_in(node, Operator::Not);
      return result;
    }
    case P::boolean_operator:
      return make(has_token(node, "and") ? Syntax::And : Syntax::Or, range, {expression(node[0]), expression(node[1])});
    case P::comparison_operator: return comparison(node);
    case P::conditional_expression: return conditional(node);
    case P::named_expression: return make(Syntax::Walrus, range, {expression(node[0]), expression(node[1])});
    case P::lambda:
      if (node.count() == 1) return make(Syntax::Lambda, range, {make(Syntax::Group, range), expression(node[0])});
      return make(Syntax::Lambda, range, {parameters(node[0]), expression(node[1])});
    case P::await: return await(node);
    case P::yield: return make(has_token(node, "from") ? Syntax::YieldFrom : Syntax::Yield, range, {optional(node[0])});
    case P::list_comprehension: return comprehension(Syntax::ListComprehension, node);
    case P::set_comprehension: return comprehension(Syntax::SetComprehension, node);
    case P::dictionary_comprehension: return comprehension(Syntax::DictComprehension, node);
    case P::generator_expression: return comprehension(Syntax::Generator, node);
    case P::as_pattern: {
      const Node value = expression(node[0]);
      as_target_ =
          node[1].count() == 1 ? expression(node[1][0]) : named(make(Syntax::Name, node[1].range), node[1].range);
      return value;
    }
    case P::type:
    case P::parenthesized_expression: return expression(node[0]);
    default: return make(Syntax::OtherLiteral, range);
  }
}

/// What the scanner gave the shape of a name: a name, a dotted name or a constant.
Node Lowering::atom(const Concrete& node) {
  const auto [begin, end] = node.range;
  const std::string_view text = node.range.in(source_);
  if (is_digit(text.front()) || text.front() == '.' || !is_word_byte(text.back())) return literal(node);
  if (text == "None") return make(Syntax::None, node.range);
  if (text == "True" || text == "False") return make(text == "True" ? Syntax::True : Syntax::False, node.range);
  Node result;
  for (std::uint32_t from = begin, to = begin; from < end; from = ++to) {
    while (to < end && source_[to] != '.') ++to;
    result = named(from == begin ? make(Syntax::Name, {begin, to}) : make(Syntax::Attribute, {begin, to}, {result}),
                   {from, to});
  }
  return result;
}

const Range* Lowering::star_before(const Concrete& node) const {
  const auto star = std::ranges::lower_bound(scan_.stars, node.range.begin, {}, &Range::end);
  return star != scan_.stars.end() && star->end == node.range.begin ? &*star : nullptr;
}

Node Lowering::element(const Concrete& node) {
  const Node value = expression(node);
  const Range* star = star_before(node);
  if (star == nullptr || is_bare_tuple(node)) return value;
  return make(Syntax::Starred, {star->begin, node.range.end}, {value});
}

Lowering::Nodes Lowering::elements(const Concrete& node, std::size_t skip) {
  Nodes result;
  result.reserve(4);
  std::size_t index = 0;
  for (const Concrete& child : node.named()) {
    if (index++ >= skip && !child.is(P::block)) result.push_back(element(child));
  }
  return result;
}

bool Lowering::has_token(const Concrete& node, std::string_view token) const {
  for (const Concrete& child : node.all()) {
    if (child.is(P::Token) && child.range.in(source_) == token) return true;
  }
  return false;
}

Operator Lowering::operator_in(const Concrete& node, Operator first) const {
  for (const Concrete& child : node.all()) {
    if (!child.is(P::Token)) continue;
    std::string_view text = child.range.in(source_);
    if (node.is(P::augmented_assignment) && !text.empty()) text.remove_suffix(1);
    return operator_spelled(text, first);
  }
  return Operator::None;
}

Node Lowering::sequence_or_single(const Concrete& node, std::size_t skip) {
  const Nodes items = elements(node, skip);
  if (items.empty()) return make(Syntax::OtherLiteral, node.range);
  if (items.size() == 1 && !items.front().is(Syntax::Starred) && !has_token(node, ",")) return items.front();
  return make(Syntax::Tuple, {items.front().range.begin, items.back().range.end}, items);
}

Node Lowering::operation(Syntax kind, const Concrete& node) {
  Node result = make(kind, node.range, {expression(node[0]), expression(node[1])});
  result.op = operator_in(node, Operator::Add);
  return result;
}

/// In an annotation tree-sitter nests `a | b | c` to the right.
Node Lowering::append_to_union(Node left, const Concrete& right) {
  if (right.is(P::type)) return append_to_union(left, right[0]);
  if (right.is(P::union_type) || (right.is(P::binary_operator) && has_token(right, "|")))
    return append_to_union(append_to_union(left, right[0]), right[1]);
  Node result = make(Syntax::Binary, {left.range.begin, right.range.end}, {left, expression(right)});
  result.op = Operator::BitOr;
  return result;
}

Node Lowering::await(const Concrete& node) {
  const Concrete& operand = node[0];
  if (!operand.is(P::binary_operator)) return make(Syntax::Await, node.range, {expression(operand)});
  // `await a ** b` is `(await a) ** b`.
  const Node awaited = make(Syntax::Await, {node.range.begin, operand[0].range.end}, {expression(operand[0])});
  Node result = make(Syntax::Binary, node.range, {awaited, expression(operand[1])});
  result.op = operator_in(operand, Operator::Add);
  return result;
}

Node Lowering::comparison(const Concrete& node) {
  Nodes parts;
  Operator op = Operator::None;
  for (const Concrete& child : node.all()) {
    const std::string_view text = child.range.in(source_);
    if (child.is(P::Token)) {
      op = operator_spelled(text, Operator::Equal);
      if (text.starts_with("not")) op = Operator::NotIn;
      if (text.starts_with("is") && text.ends_with("not")) op = Operator::IsNot;
    } else if (parts.empty()) {
      parts.push_back(expression(child));
    } else {
      parts.push_back(make(Syntax::Comparator, child.range, {expression(child)}));
      parts.back().op = op;
    }
  }
  return make(Syntax::Compare, node.range, parts);
}

Node Lowering::conditional(const Concrete& node) {
  // `y := a if b else c` assigns the whole conditional.
  const bool walrus = node[0].is(P::named_expression);
  const Concrete& chosen = walrus ? node[0][1] : node[0];
  const Node result = make(Syntax::Conditional, {chosen.range.begin, node.range.end},
                           {expression(node[1]), expression(chosen), expression(node[2])});
  return walrus ? make(Syntax::Walrus, node.range, {expression(node[0][0]), result}) : result;
}

Node Lowering::call(const Concrete& node) {
  Nodes parts;
  parts.reserve(8);
  parts.push_back(expression(node[0]));
  if (node[1].is(P::argument_list)) {
    for (const Concrete& argument : node[1].named()) parts.push_back(element(argument));
  } else {
    parts.push_back(expression(node[1]));
  }
  return make(Syntax::Call, node.range, parts);
}

Node Lowering::slice(const Concrete& node) {
  std::array<Node, 3> bounds{};
  std::size_t index = 0;
  for (const Concrete& child : node.all()) {
    if (child.is(P::Token)) ++index;
    else if (index < bounds.size()) bounds[index] = expression(child);
  }
  return make(Syntax::Slice, node.range, bounds);
}

Node Lowering::comprehension(Syntax kind, const Concrete& node) {
  Nodes parts{expression(node[0])};
  Nodes clause;
  const auto finish_clause = [&] {
    if (!clause.empty())
      parts.push_back(make(Syntax::Clause, {clause.front().range.begin, clause.back().range.end}, clause));
  };
  for (const Concrete& child : node.named()) {
    if (child.is(P::for_in_clause)) {
      finish_clause();
      clause = {element(child[0]), expression(child[1])};
    } else if (child.is(P::if_clause) && !clause.empty()) {
      clause.push_back(expression(child[0]));
    }
  }
  finish_clause();
  return make(kind, node.range, parts);
}

}  // namespace torchvet
