// Names for the children of a node, so that `ast::Call(node).callee()` stands in place of `node[0]`.
// A view checks nothing: make one only of a node of its kind. A part that the code leaves out is `Absent`.
#pragma once

#include <algorithm>

#include "grammar/ast.h"

namespace torchvet::ast {

using Nodes = std::span<const Node>;

class View {
 public:
  explicit View(const Node& node) : node(node) {}

  const Node& node;
};

/// `object.name`
struct Attribute : View {
  using View::View;
  [[nodiscard]] const Node& object() const { return node[0]; }
};

/// `object[index]`
struct Subscript : View {
  using View::View;
  [[nodiscard]] const Node& object() const { return node[0]; }
  [[nodiscard]] const Node& index() const { return node[1]; }
};

/// What an argument of a call passes, without its `name=`.
// NOLINTNEXTLINE(*-return-const-ref-*): nodes live in their tree, and are never temporaries.
inline const Node& passed(const Node& argument) { return argument.is(Syntax::Keyword) ? argument[0] : argument; }

struct Call : View {
  using View::View;
  [[nodiscard]] const Node& callee() const { return node[0]; }
  [[nodiscard]] Nodes arguments() const { return node.children().subspan(1); }
  /// The `x` of `x.f()`, or null.
  [[nodiscard]] const Node* receiver() const {
    return callee().is(Syntax::Attribute) ? &Attribute(callee()).object() : nullptr;
  }
  /// The `f` of `f()` or `x.f()`, or empty.
  [[nodiscard]] Symbol name() const { return callee().final_name(); }
  /// What is passed as `name=`, or null.
  [[nodiscard]] const Node* keyword(Symbol name) const {
    const Nodes all = arguments();
    const auto found =
        std::ranges::find_if(all, [&](const Node& one) { return one.is(Syntax::Keyword) && one.name() == name; });
    return found == all.end() ? nullptr : &passed(*found);
  }
  /// What is passed at that position or by that name, or null.
  [[nodiscard]] const Node* argument(std::size_t position, Symbol name) const {
    const bool by_position = position < arguments().size() && !arguments()[position].is(Syntax::Keyword) &&
                             !arguments()[position].is(Syntax::DoubleStarred);
    return by_position ? &arguments()[position] : keyword(name);
  }
};

/// An Assign, an Augmented, an Annotated or a Walrus.
struct Assignment : View {
  using View::View;
  [[nodiscard]] Nodes targets() const { return node.children().first(node.is(Syntax::Assign) ? node.size - 1 : 1); }
  /// The first, where there are several.
  [[nodiscard]] const Node& target() const { return node[0]; }
  /// Only of an Annotated.
  [[nodiscard]] const Node& annotation() const { return node[1]; }
  [[nodiscard]] const Node& value() const { return node.last(); }
};

/// An If or a While.
struct Branch : View {
  using View::View;
  [[nodiscard]] const Node& test() const { return node[0]; }
  [[nodiscard]] const Node& body() const { return node[1]; }
  [[nodiscard]] const Node& otherwise() const { return node[2]; }
};

/// A For, or the Clause of a comprehension, which has no body.
struct For : View {
  using View::View;
  [[nodiscard]] const Node& target() const { return node[0]; }
  [[nodiscard]] const Node& iterable() const { return node[1]; }
  [[nodiscard]] const Node& body() const { return node[2]; }
  [[nodiscard]] const Node& otherwise() const { return node[3]; }
  /// Only of a Clause.
  [[nodiscard]] Nodes conditions() const { return node.children().subspan(2); }
};

struct WithItem : View {
  using View::View;
  [[nodiscard]] const Node& manager() const { return node[0]; }
  [[nodiscard]] const Node& target() const { return node[1]; }
};

struct With : View {
  using View::View;
  [[nodiscard]] Nodes items() const { return node.children().first(node.size - 1); }
  [[nodiscard]] const Node& body() const { return node.last(); }
};

struct Parameter : View {
  using View::View;
  [[nodiscard]] const Node& annotation() const { return node[0]; }
  [[nodiscard]] const Node& default_value() const { return node[1]; }
};

/// A Function or a Lambda.
struct Function : View {
  using View::View;
  [[nodiscard]] Nodes decorators() const { return node.is(Syntax::Lambda) ? Nodes{} : node[0].children(); }
  [[nodiscard]] const Node& parameter_list() const { return node[node.is(Syntax::Lambda) ? 0 : 1]; }
  [[nodiscard]] Nodes parameters() const { return parameter_list().children(); }
  [[nodiscard]] const Node& body() const { return node.last(); }
  [[nodiscard]] bool has_decorator(Symbol name) const {
    return std::ranges::any_of(decorators(), [&](const Node& one) { return one.uncalled().final_name() == name; });
  }
};

struct Class : View {
  using View::View;
  [[nodiscard]] Nodes decorators() const { return node[0].children(); }
  /// With keywords such as `metaclass=`.
  [[nodiscard]] Nodes bases() const { return node[1].children(); }
  [[nodiscard]] const Node& body() const { return node.last(); }
};

/// One name of an Import or an ImportFrom.
struct Alias : View {
  using View::View;
  /// What follows `as`.
  [[nodiscard]] const Node& new_name() const { return node[0]; }
};

struct Unary : View {
  using View::View;
  [[nodiscard]] const Node& operand() const { return node[0]; }
};

/// A Binary, an And or an Or.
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
  /// Each has an operator, and wraps what is on its right.
  [[nodiscard]] Nodes comparators() const { return node.children().subspan(1); }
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

/// A Starred, a DoubleStarred, a Keyword, a Field, a Comparator, an Await, a Yield or a YieldFrom.
struct Wrapper : View {
  using View::View;
  [[nodiscard]] const Node& value() const { return node[0]; }
};

/// `key: value`
struct Pair : View {
  using View::View;
  [[nodiscard]] const Node& key() const { return node[0]; }
  [[nodiscard]] const Node& value() const { return node[1]; }
};

struct Slice : View {
  using View::View;
  [[nodiscard]] const Node& lower() const { return node[0]; }
  [[nodiscard]] const Node& upper() const { return node[1]; }
  [[nodiscard]] const Node& step() const { return node[2]; }
};

struct Comprehension : View {
  using View::View;
  /// A Pair, for a dict.
  [[nodiscard]] const Node& element() const { return node[0]; }
};

struct Assert : View {
  using View::View;
  [[nodiscard]] const Node& test() const { return node[0]; }
};

struct Raise : View {
  using View::View;
  [[nodiscard]] const Node& exception() const { return node[0]; }
};

struct Try : View {
  using View::View;
  [[nodiscard]] const Node& body() const { return node[0]; }
  [[nodiscard]] Nodes handlers() const { return node[1].children(); }
  [[nodiscard]] const Node& otherwise() const { return node[2]; }
  [[nodiscard]] const Node& finally() const { return node[3]; }
};

/// `except type as target: body`
struct Handler : View {
  using View::View;
  [[nodiscard]] const Node& type() const { return node[0]; }
  [[nodiscard]] const Node& target() const { return node[1]; }
  [[nodiscard]] const Node& body() const { return node[2]; }
};

struct Match : View {
  using View::View;
  [[nodiscard]] const Node& subject() const { return node[0]; }
  [[nodiscard]] Nodes cases() const { return node.children().subspan(1); }
};

struct Case : View {
  using View::View;
  [[nodiscard]] const Node& pattern() const { return node[0]; }
  [[nodiscard]] const Node& guard() const { return node[1]; }
  [[nodiscard]] const Node& body() const { return node[2]; }
};

inline bool is_definition(const Node& node) { return node.is(Syntax::Function) || node.is(Syntax::Class); }
inline bool is_import(const Node& node) { return node.is(Syntax::Import) || node.is(Syntax::ImportFrom); }
inline bool is_assignment(const Node& node) {
  return node.is(Syntax::Assign) || node.is(Syntax::Augmented) || node.is(Syntax::Annotated);
}

/// Of an Attribute or a Subscript.
inline const Node& object_of(const Node& lookup) { return lookup[0]; }
/// All of a Function, a Lambda or a Class but its body.
inline Nodes header_of(const Node& definition) { return definition.children().first(definition.size - 1); }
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
/// An expression or a part of one, so that no statement is below it. `Absent` counts.
inline bool is_expression(const Node& node) { return node.kind < Syntax::Block; }
/// `None`, `True`, a number, a plain string and their like.
inline bool is_literal(const Node& node) { return node.kind >= Syntax::None && node.kind <= Syntax::OtherLiteral; }
inline bool is_comprehension(const Node& node) {
  return node.kind >= Syntax::ListComprehension && node.kind <= Syntax::Generator;
}

/// A name, a literal, a collection, `a.b` or `a[b]`, or a part such as `*a`. `Absent` counts.
inline bool is_atom_or_lookup(const Node& node) { return node.kind <= Syntax::Subscript; }
/// Whether `.name` can follow it without parentheses around it.
inline bool is_primary(const Node& node) {
  return (node.kind <= Syntax::Call && !node.is(Syntax::Tuple)) || is_comprehension(node);
}
/// The operator of a Binary, such as `+` or `&`.
inline bool is_arithmetic(Operator op) { return op >= Operator::Add && op <= Operator::BitAnd; }

/// `==`, `<` and their like, which give a tensor for tensors.
inline bool is_ordering(Operator op) { return op >= Operator::Equal && op <= Operator::GreaterEqual; }

}  // namespace torchvet::ast
