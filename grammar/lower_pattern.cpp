#include "grammar/lowering.h"

namespace torchvet {

using P = Production;

/// The patterns among a node's children. tree-sitter leaves `_`, and the sign of a number, as loose tokens.
Lowering::Nodes Lowering::patterns(const Concrete& node) {
  Nodes result;
  bool negative = false;
  for (const Concrete& child : node.all()) {
    if (child.is(P::if_clause) || child.is(P::block)) break;
    const std::string_view text = child.range.in(source_);
    if (child.is(P::Token) && text != "_") {
      negative = text == "-";
      continue;
    }
    Node item = child.is(P::Token) ? named(make(Syntax::Name, child.range), child.range) : pattern(child);
    if (negative) {
      item = make(Syntax::Unary, child.range, {item});
      item.op = Operator::Negate;
    }
    if (child.is(P::case_pattern) && !node.is(P::as_pattern) && star_before(child) != nullptr)
      item = make(Syntax::Starred, child.range, {item});
    result.push_back(item);
  }
  return result;
}

Node Lowering::pattern(const Concrete& node) {
  const Range range = node.range;
  switch (node.kind) {
    case P::dotted_name: {
      Node result;
      for (const Concrete& part : node.named()) {
        result = result.present() ? named(make(Syntax::Attribute, {range.begin, part.range.end}, {result}), part.range)
                                  : expression(part);
      }
      return result;
    }
    case P::case_pattern:
    case P::as_pattern:
    case P::union_pattern:
    case P::tuple_pattern:
    case P::list_pattern:
    case P::dict_pattern:
    case P::class_pattern:
    case P::keyword_pattern:
    case P::splat_pattern: break;
    default: return expression(node);
  }
  const Nodes parts = patterns(node);
  if (node.is(P::dict_pattern)) {
    Nodes pairs;
    for (std::size_t at = 0; at + 1 < parts.size(); at += 2)
      pairs.push_back(make(Syntax::Pair, range, {parts[at], parts[at + 1]}));
    if (parts.size() % 2 == 1) pairs.push_back(parts.back());
    return make(Syntax::Dict, range, pairs);
  }
  if (parts.empty() || node.is(P::list_pattern) || (node.is(P::tuple_pattern) && has_token(node, ",")))
    return make(Syntax::List, range, parts);
  if (node.is(P::class_pattern)) return make(Syntax::Call, range, parts);
  if (node.is(P::as_pattern)) return make(Syntax::Walrus, range, {parts.back(), parts.front()});
  if (node.is(P::keyword_pattern)) return named(make(Syntax::Keyword, range, {parts.back()}), node[0].range);
  if (node.is(P::splat_pattern))
    return make(has_token(node, "**") ? Syntax::DoubleStarred : Syntax::Starred, range, {parts.front()});
  return node.is(P::union_pattern) ? make(Syntax::Set, range, parts) : parts.front();
}

}  // namespace torchvet
