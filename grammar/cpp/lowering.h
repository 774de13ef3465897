#pragma once

#include <tree_sitter/api.h>

#include <unordered_map>
#include <vector>

#include "grammar/builder.h"

namespace torchvet {

/// A node of tree-sitter's C++ tree. Asking anything of a missing one gives a missing one.
class CppNode {
 public:
  CppNode() = default;
  explicit CppNode(TSNode node) : node_(node) {}

  [[nodiscard]] bool present() const { return !ts_node_is_null(node_); }
  [[nodiscard]] std::string_view kind() const { return present() ? ts_node_type(node_) : ""; }
  /// Whether it is of one of the space-separated kinds.
  [[nodiscard]] bool is(const Words& kinds) const { return is_one_of(kind(), kinds); }
  [[nodiscard]] Range range() const {
    return present() ? Range{ts_node_start_byte(node_), ts_node_end_byte(node_)} : Range{};
  }
  [[nodiscard]] CppNode operator[](std::string_view field) const;
  /// The named children, or those in one field.
  [[nodiscard]] std::vector<CppNode> children(std::string_view field = "") const;
  [[nodiscard]] CppNode first() const;
  [[nodiscard]] CppNode last() const;

 private:
  TSNode node_{};
};

/// Turns C++ into the syntax of the Python that does the same with tensors:
/// - namespaces are flattened, and a qualified name is one Name with `::` in it;
/// - pointers, references, casts and smart pointers stand for what they hold;
/// - a declaration is Annotated, and a variable of an inner block gets a name of its own;
/// - a method takes `this`, and `__fields__`, `__construct__` and `__destroy__` do what C++ does unasked.
class CppLowering : Builder {
 public:
  explicit CppLowering(std::string_view source) : source_(source) {}
  Tree run(CppNode root) &&;

 private:
  // declarations.cpp
  void declare_all(CppNode parent, Nodes& out);
  void declare(CppNode node, Nodes& out);
  Node include(CppNode node);
  Node record(CppNode node);
  void members(CppNode body, Nodes& methods, Nodes& fields);
  void field(CppNode node, Nodes& methods, Nodes& fields);
  Node function(CppNode node, bool in_class);
  Node function_of(Range range, std::string_view name, const Nodes& parameters, Node body);
  Nodes parameters(CppNode list, bool with_this);
  Node member_initialiser(CppNode node);
  Node variable(CppNode declaration, CppNode declarator);
  Node initial_value(CppNode type, CppNode declarator, CppNode value);
  Node pattern(CppNode declarator);
  [[nodiscard]] static CppNode innermost(CppNode declarator);
  [[nodiscard]] std::string type_name(CppNode type) const;

  // statements.cpp
  Node block(CppNode node, Nodes statements = {});
  void statements(std::span<const CppNode> nodes, Nodes& out);
  void statement(CppNode node, Nodes& out);
  Node conditional_lines(CppNode node);
  Node effect(CppNode node);
  Node condition(CppNode clause, Nodes& before);
  void loop(CppNode node, Nodes& out);
  void cases(CppNode node, Nodes& out);
  Symbol bind(std::string_view name);

  // expressions.cpp
  Node expression(CppNode node);
  Node literal(CppNode node);
  Node name(Range range, std::string_view text);
  Node operation(CppNode node);
  Node call(CppNode node);
  Node call_of(Range range, Node callee, CppNode arguments, Nodes first = {});
  Node construct(Range range, CppNode type, CppNode arguments);
  Node lambda(CppNode node);
  [[nodiscard]] std::string qualified_name(CppNode node) const;
  [[nodiscard]] std::string_view text(CppNode node) const { return node.range().in(source_); }

  std::string_view source_;
  /// The variables of each open block, innermost last, and what each is called in the tree.
  std::vector<std::unordered_map<std::string_view, Symbol>> scopes_;
  std::size_t renamed_ = 0;
};

}  // namespace torchvet
