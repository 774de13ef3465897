#pragma once

#include <initializer_list>
#include <vector>

#include "grammar/ast.h"
#include "grammar/concrete.h"
#include "grammar/prescan.h"

namespace torchvet {

/// Turns tree-sitter's tree into the flat AST. A node travels by value, with the index of its first child in
/// `distance`, until its parent places it.
class Lowering {
 public:
  Lowering(std::string_view source, const Prescan& scan) : source_(source), scan_(scan) {}
  Tree run(const Concrete& module) &&;

 private:
  using Nodes = std::vector<Node>;

  // lower_statement.cpp
  Node make(Syntax kind, Range range, std::span<const Node> children);
  Node make(Syntax kind, Range range, std::initializer_list<Node> children = {}) {
    return make(kind, range, std::span(children.begin(), children.size()));
  }
  [[nodiscard]] Node named(Node node, Range name) const;
  Node block(const Concrete& node);
  void add_statements(const Concrete& node, Nodes& statements);
  Node statement(const Concrete& node);
  Node expression_statement(const Concrete& node);
  Node broken_statement(Range line);
  Node assignment(const Concrete& node);
  Node import(const Concrete& node);
  [[nodiscard]] Symbol dotted(const Concrete& node) const;
  Node if_statement(const Concrete& node);
  Node else_block(const Concrete& clause) { return block(clause[0]); }
  Node with_statement(const Concrete& node);
  Node try_statement(const Concrete& node);
  Node match_statement(const Concrete& node);
  Node definition(const Concrete& node, const Nodes& decorators);
  Node parameters(const Concrete& node);

  // lower_expression.cpp
  Node expression(const Concrete& node);
  Node optional(const Concrete& node) { return node.is(Production::Error) ? Node{} : element(node); }
  [[nodiscard]] const Range* star_before(const Concrete& node) const;
  Node element(const Concrete& node);
  Nodes elements(const Concrete& node, std::size_t skip = 0);
  [[nodiscard]] bool has_token(const Concrete& node, std::string_view token) const;
  [[nodiscard]] Operator operator_in(const Concrete& node, Operator first) const;
  Node sequence_or_single(const Concrete& node, std::size_t skip = 0);
  Node operation(Syntax kind, const Concrete& node);
  Node append_to_union(Node left, const Concrete& right);
  Node await(const Concrete& node);
  Node comparison(const Concrete& node);
  Node conditional(const Concrete& node);
  Node call(const Concrete& node);
  Node slice(const Concrete& node);
  Node comprehension(Syntax kind, const Concrete& node);

  // lower_pattern.cpp
  Node pattern(const Concrete& node);
  Nodes patterns(const Concrete& node);

  // lower_literal.cpp
  Node number(const Concrete& node);
  Node string(const Concrete& node);
  Node string_constant(Range range, std::string_view text);
  Node field(const Concrete& node);

  std::string_view source_;
  const Prescan& scan_;
  Tree tree_;
  /// The target of the last `as`, which tree-sitter may bury within the expression before it.
  Node as_target_;
};

}  // namespace torchvet
