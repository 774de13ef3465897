// More views and predicates in the style of views.h.
#pragma once

#include "grammar/views.h"

namespace torchvet::ast {

struct Unary : View {
  using View::View;
  [[nodiscard]] const Node& operand() const { return node[0]; }
};

struct Binary : View {
  using View::View;
  [[nodiscard]] const Node& left() const { return node[0]; }
  [[nodiscard]] const Node& right() const { return node[1]; }
};

/// `left op right`. In a chain such as `a < b < c`, these name the first comparison.
struct Compare : View {
  using View::View;
  [[nodiscard]] const Node& left() const { return node[0]; }
  [[nodiscard]] Operator op() const { return node[1].op; }
  [[nodiscard]] const Node& right() const { return node[1][0]; }
};

/// `if_true if test else if_false`
struct Conditional : View {
  using View::View;
  [[nodiscard]] const Node& test() const { return node[0]; }
  [[nodiscard]] const Node& if_true() const { return node[1]; }
  [[nodiscard]] const Node& if_false() const { return node[2]; }
};

/// A statement that is only an expression.
struct Expression : View {
  using View::View;
  [[nodiscard]] const Node& value() const { return node[0]; }
};

struct Return : View {
  using View::View;
  [[nodiscard]] const Node& value() const { return node[0]; }
};

/// Of a Function or a Class.
inline Nodes decorators_of(const Node& definition) {
  return definition.is(Syntax::Class) ? Class(definition).decorators() : Function(definition).decorators();
}

/// `a = b`, but not `a = b = c`.
inline bool is_single_assignment(const Node& node) {
  return node.is(Syntax::Assign) && Assignment(node).targets().size() == 1;
}
/// `a = b` or `a: T = b`, but not `a += b` or `a: T`.
inline bool is_plain_assignment(const Node& node) {
  return node.is(Syntax::Assign) || (node.is(Syntax::Annotated) && Assignment(node).value().present());
}
/// A statement that evaluates an expression, and then drops, assigns or returns the value.
inline bool is_value_statement(const Node& node) {
  return node.is(Syntax::Expression) || is_assignment(node) || node.is(Syntax::Return);
}
inline bool is_loop(const Node& node) { return node.is(Syntax::For) || node.is(Syntax::While); }
/// `break` or `continue`.
inline bool is_jump(const Node& node) { return node.is(Syntax::Break) || node.is(Syntax::Continue); }
/// Whether it is a compound statement, such as `if` or `def`, with a Block of its own.
inline bool has_block(const Node& node) { return std::ranges::count(node.children(), Syntax::Block, &Node::kind) > 0; }
/// `*a` or `**a`.
inline bool is_starred(const Node& node) { return node.is(Syntax::Starred) || node.is(Syntax::DoubleStarred); }
/// A tuple, a list, a set or a dict that is written out.
inline bool is_collection(const Node& node) {
  return node.is(Syntax::Tuple) || node.is(Syntax::List) || node.is(Syntax::Set) || node.is(Syntax::Dict);
}
/// Whether its `value` is an index into the tree's constants, and not a name.
inline bool has_constant(const Node& node) {
  return node.is(Syntax::Integer) || node.is(Syntax::Float) || node.is(Syntax::String);
}
/// A string of any kind. Bytes share their kind with some numbers, so those count too.
inline bool may_be_quoted(const Node& node) {
  return node.is(Syntax::String) || node.is(Syntax::OtherLiteral) || node.is(Syntax::FormattedString);
}
/// `is`, `in` or their opposites, which give a bool whatever the operands are.
inline bool is_identity_or_membership(Operator op) {
  return op == Operator::Is || op == Operator::IsNot || op == Operator::In || op == Operator::NotIn;
}

// These alone rely on the order of `Syntax` and `Operator`.
/// A name, a literal, a collection, `a.b` or `a[b]`, or a part such as `*a`. `Absent` counts.
inline bool is_atom_or_lookup(const Node& node) { return node.kind <= Syntax::Subscript; }
/// Whether `.name` can follow it without parentheses around it.
inline bool is_primary(const Node& node) {
  return (node.kind <= Syntax::Call && !node.is(Syntax::Tuple)) || is_comprehension(node);
}
/// The operator of a Binary, such as `+` or `&`.
inline bool is_arithmetic(Operator op) { return op >= Operator::Add && op <= Operator::BitAnd; }

}  // namespace torchvet::ast
