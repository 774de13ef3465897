#pragma once

#include <vector>

#include "grammar/builder.h"
#include "grammar/concrete.h"

namespace torchvet {

/// Turns scanned lines, each parsed by tree-sitter, into the flat AST.
class Lowering : Builder {
 public:
  Lowering(std::string_view source, Scan& scan) : source_(source), scan_(scan) {}
  Tree run() &&;
  /// The root has a Block for each of the cells.
  Tree run(std::span<const Range> cells) &&;

 private:
  // lower_block.cpp
  [[nodiscard]] Node named(Node node, Range name) const;
  void report(const LogicalLine& line, std::string message);
  /// Null for a line that is broken. The result lasts until the next call.
  const Concrete* parse(const LogicalLine& line);
  Node top_level(Range part);
  Node block(std::uint32_t least_indent, Range place);
  Node body(const LogicalLine& header);
  const LogicalLine* take_clause(const LogicalLine& header, std::string_view keyword);
  Node bare_clause(const LogicalLine& header, std::string_view keyword);
  Node compound(const LogicalLine& line);
  Node if_statement(const LogicalLine& line, std::size_t arms);
  Node try_statement(const LogicalLine& line);
  Node definition(const LogicalLine& first);
  Node whole(Syntax kind, const LogicalLine& header, const Nodes& children);

  // lower_statement.cpp
  Node statement(const Concrete& node);
  Node broken_statement(Range line);
  Node assignment(const Concrete& node);
  Node import(const Concrete& node);
  [[nodiscard]] Symbol dotted(const Concrete& node) const;
  Nodes header_parts(std::string_view keyword, const Concrete& node);
  Nodes with_items(const Concrete& node);
  Nodes handler_parts(const Concrete& node);
  Node parameters(const Concrete& node);

  // lower_expression.cpp
  Node expression(const Concrete& node);
  Node atom(const Concrete& node);
  Node optional(const Concrete& node) { return node.is(Production::Missing) ? Node{} : element(node); }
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
  Node literal(const Concrete& node);
  Node number(Range range);
  Node string(const Concrete& node);
  Node string_constant(Range range, std::string_view text);

  std::string_view source_;
  Scan& scan_;
  std::size_t next_line_ = 0;
  std::size_t end_line_ = 0;  ///< Of the file, or of the cell.
  std::size_t depth_ = 0;
  std::vector<Concrete> concrete_;
  /// The target of the last `as`, which tree-sitter may bury within the expression before it.
  Node as_target_;
};

}  // namespace torchvet
