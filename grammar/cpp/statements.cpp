#include <algorithm>

#include "grammar/cpp/lowering.h"

namespace torchvet {

Symbol CppLowering::bind(std::string_view name) {
  const std::string spelled(name.empty() ? "_" : name);
  if (scopes_.empty()) return intern(spelled);
  // The first two scopes are a function's parameters and its body.
  const Symbol fresh = intern(scopes_.size() <= 2 ? spelled : spelled + "_'" + std::to_string(++renamed_));
  return scopes_.back().try_emplace(name, fresh).first->second;
}

Node CppLowering::block(CppNode node, Nodes statements) {
  scopes_.emplace_back();
  this->statements(node.is("compound_statement else_clause") ? node.children() : std::vector{node}, statements);
  scopes_.pop_back();
  return make(Syntax::Block, node.range(), statements);
}

/// What follows a guard runs in a `try`, whose `finally` destroys it.
void CppLowering::statements(std::span<const CppNode> nodes, Nodes& out) {
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    const CppNode node = nodes[at];
    statement(node, out);
    const CppNode declared = innermost(node["declarator"]);
    if (!node.is("declaration") || !mentions(text(node["type"]), {"Guard", "Scope", "Capture"}) || scopes_.size() > 64)
      continue;
    const Range range{node.range().end, nodes.back().range().end};
    const Node guard = name(declared.range(), text(declared));
    Nodes rest;
    scopes_.emplace_back();
    statements(nodes.subspan(at + 1), rest);
    scopes_.pop_back();
    const Node destroy = make(Syntax::Call, node.range(), {name(node.range(), "__destroy__"), guard});
    const Node last = make(Syntax::Block, range, {make(Syntax::Expression, node.range(), {destroy})});
    out.push_back(
        make(Syntax::Try, range,
             {make(Syntax::Block, range, rest), make(Syntax::Group, range), make(Syntax::Block, range), last}));
    return;
  }
}

void CppLowering::statement(CppNode node, Nodes& out) {
  const Range range = node.range();
  if (node.is("expression_statement") && node.first().present()) {
    out.push_back(effect(node.first()));
  } else if (node.is("declaration")) {
    for (const CppNode declarator : node.children("declarator")) out.push_back(variable(node, declarator));
  } else if (node.is("compound_statement try_statement")) {
    out.push_back(block(node.is("try_statement") ? node["body"] : node));
  } else if (node.is("if_statement")) {
    scopes_.emplace_back();
    const Node test = condition(node["condition"], out);
    out.push_back(make(Syntax::If, range, {test, block(node["consequence"]), block(node["alternative"])}));
    scopes_.pop_back();
  } else if (node.is("for_statement for_range_loop while_statement do_statement")) {
    scopes_.emplace_back();
    loop(node, out);
    scopes_.pop_back();
  } else if (node.is("switch_statement")) {
    cases(node, out);
  } else if (node.is("return_statement")) {
    out.push_back(make(Syntax::Return, range, {node.first().present() ? expression(node.first()) : Node{}}));
  } else if (node.is("throw_statement")) {
    out.push_back(make(Syntax::Raise, range, {make(Syntax::OtherLiteral, range), Node{}}));
  } else if (node.is("break_statement continue_statement")) {
    out.push_back(make(node.is("break_statement") ? Syntax::Break : Syntax::Continue, range));
  } else if (node.is("preproc_if preproc_ifdef")) {
    out.push_back(conditional_lines(node));
  } else if (node.is("init_statement labeled_statement ERROR")) {
    for (const CppNode inner : node.children()) statement(inner, out);
  } else if (node.is("class_specifier struct_specifier alias_declaration")) {
    declare(node, out);
  }
}

/// `#if` and its kin, as an `if` on an option. Their arms open no scope.
Node CppLowering::conditional_lines(CppNode node) {
  const Range range = node.range();
  Nodes lines;
  for (const CppNode inner : node.children()) statement(inner, lines);
  Node first = make(Syntax::Block, range, lines);
  if (node.is("preproc_else")) return first;
  const CppNode alternative = node["alternative"];
  Node second = make(Syntax::Block, range, alternative.present() ? Nodes{conditional_lines(alternative)} : Nodes{});
  if (mentions(cut(text(node), '\n').first, {"ifndef"})) std::swap(first, second);
  return make(Syntax::If, range,
              {expression(node["name"].present() ? node["name"] : node["condition"]), first, second});
}

/// An expression that stands as a statement.
Node CppLowering::effect(CppNode node) {
  const Range range = node.range();
  const std::string_view op = text(node["operator"]);
  if (node.is("update_expression")) {
    tree_.integers.push_back(op == "++" ? 1 : -1);
    Node step = make(Syntax::Integer, range);
    step.value = static_cast<std::uint32_t>(tree_.integers.size() - 1);
    Node result = make(Syntax::Augmented, range, {expression(node["argument"]), step});
    result.op = Operator::Add;
    return result;
  }
  if (!node.is("assignment_expression")) return make(Syntax::Expression, range, {expression(node)});
  Node result = make(op == "=" ? Syntax::Assign : Syntax::Augmented, range,
                     {expression(node["left"]), expression(node["right"])});
  if (op != "=") result.op = operator_spelled(op.substr(0, op.size() - 1), Operator::Add);
  if (op != "=" && result.op == Operator::None) result.op = Operator::BitOr;
  return result;
}

Node CppLowering::condition(CppNode clause, Nodes& before) {
  if (!clause.is("condition_clause")) return expression(clause);
  statement(clause["initializer"], before);
  const CppNode value = clause["value"];
  if (!value.is("declaration")) return expression(value);
  statement(value, before);
  return expression(innermost(value["declarator"]));
}

void CppLowering::loop(CppNode node, Nodes& out) {
  const Range range = node.range();
  if (node.is("for_range_loop")) {
    const Node iterable = expression(node["right"]);
    const Node target = pattern(node["declarator"]);
    out.push_back(make(Syntax::For, range, {target, iterable, block(node["body"]), make(Syntax::Block, range)}));
    return;
  }
  const CppNode start = node["initializer"];
  if (start.present() && !start.is("declaration")) out.push_back(effect(start));
  else statement(start, out);
  const Node test = node["condition"].present() ? condition(node["condition"], out) : make(Syntax::True, range);
  Node body = block(node["body"]);
  if (node.is("do_statement")) {
    const Node leave =
        make(Syntax::If, range,
             {test, make(Syntax::Block, range), make(Syntax::Block, range, {make(Syntax::Break, range)})});
    body = make(Syntax::Block, range, {body, leave});
  } else if (node["update"].present()) {
    // In a `finally`, the step also runs after `continue`.
    const Node step = make(Syntax::Block, range, {effect(node["update"])});
    body = make(Syntax::Block, range,
                {make(Syntax::Try, range, {body, make(Syntax::Group, range), make(Syntax::Block, range), step})});
  }
  out.push_back(make(Syntax::While, range,
                     {node.is("do_statement") ? make(Syntax::True, range) : test, body, make(Syntax::Block, range)}));
}

/// A `match` within a loop of one round, which `break` leaves. No case falls through.
void CppLowering::cases(CppNode node, Nodes& out) {
  const Range range = node.range();
  scopes_.emplace_back();
  Nodes parts{condition(node["condition"], out)};
  for (const CppNode arm : node["body"].children()) {
    if (!arm.is("case_statement")) continue;
    Nodes body;
    statements(arm.children(), body);
    // As the operand of `+`, a name is compared and not bound.
    Node label =
        arm["value"].present() ? make(Syntax::Unary, arm.range(), {expression(arm["value"])}) : name(arm.range(), "_");
    if (arm["value"].present()) label.op = Operator::Plus;
    parts.push_back(make(Syntax::Case, arm.range(), {label, Node{}, make(Syntax::Block, arm.range(), body)}));
  }
  scopes_.pop_back();
  const Node once = make(Syntax::Block, range, {make(Syntax::Match, range, parts), make(Syntax::Break, range)});
  out.push_back(make(Syntax::While, range, {make(Syntax::True, range), once, make(Syntax::Block, range)}));
}

}  // namespace torchvet
