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

inline bool is_definition(const Node& node) { return node.is(Syntax::Function) || node.is(Syntax::Class); }
inline bool is_import(const Node& node) { return node.is(Syntax::Import) || node.is(Syntax::ImportFrom); }
inline bool is_assignment(const Node& node) {
  return node.is(Syntax::Assign) || node.is(Syntax::Augmented) || node.is(Syntax::Annotated);
}

// These alone rely on the order of `Syntax`.
/// An expression or a part of one, so that no statement is below it. `Absent` counts.
inline bool is_expression(const Node& node) { return node.kind < Syntax::Block; }
/// `None`, `True`, a number, a plain string and their like.
inline bool is_literal(const Node& node) { return node.kind >= Syntax::None && node.kind <= Syntax::OtherLiteral; }
inline bool is_comprehension(const Node& node) {
  return node.kind >= Syntax::ListComprehension && node.kind <= Syntax::Generator;
}

}  // namespace torchvet::ast
