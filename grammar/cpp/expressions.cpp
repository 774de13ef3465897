#include <algorithm>
#include <cstdlib>

#include "grammar/cpp/lowering.h"
#include "grammar/views.h"

namespace torchvet {

std::string CppLowering::qualified_name(CppNode node) const {
  if (node.is("template_function template_type template_method")) return qualified_name(node["name"]);
  if (node.is("dependent_name")) return qualified_name(node.first());
  if (!node.is("qualified_identifier")) return text(node).empty() ? "_" : std::string(text(node));
  return (node["scope"].present() ? qualified_name(node["scope"]) + "::" : "") + qualified_name(node["name"]);
}

Node CppLowering::name(Range range, std::string_view text) {
  const auto scope =
      std::find_if(scopes_.rbegin(), scopes_.rend(), [&](const auto& names) { return names.contains(text); });
  Node result = make(Syntax::Name, range);
  result.value = static_cast<std::uint32_t>(scope != scopes_.rend() ? scope->at(text) : intern(text));
  return result;
}

Node CppLowering::expression(CppNode node) {
  const Range range = node.range();
  if (node.is("identifier qualified_identifier template_function this type_identifier"))
    return name(range, qualified_name(node));
  if (node.is("call_expression")) return call(node);
  if (node.is("binary_expression unary_expression")) return operation(node);
  if (node.is("lambda_expression")) return lambda(node);
  if (node.is("parenthesized_expression pointer_expression cast_expression comma_expression assignment_expression "
              "update_expression initializer_pair preproc_defined"))
    return expression(node.last());
  // What looked like a parameter in `Tensor y(x);` is an argument.
  if (node.is("parameter_declaration")) return expression(node["type"]);
  if (node.is("new_expression")) return construct(range, node["type"], node["arguments"]);
  if (node.is("compound_literal_expression")) return initial_value(node["type"], node, node["value"]);
  if (node.is("subscript_expression"))
    return make(Syntax::Subscript, range, {expression(node["argument"]), expression(node["indices"].first())});
  if (node.is("conditional_expression"))
    return make(Syntax::Conditional, range,
                {expression(node["condition"]), expression(node["consequence"]), expression(node["alternative"])});
  if (node.is("field_expression")) {
    Node result = make(Syntax::Attribute, range, {expression(node["argument"])});
    result.value = static_cast<std::uint32_t>(intern(qualified_name(node["field"])));
    return result;
  }
  if (!node.is("initializer_list")) return literal(node);
  Nodes elements;
  for (const CppNode element : node.children()) elements.push_back(expression(element));
  return make(Syntax::List, range, elements);
}

Node CppLowering::literal(CppNode node) {
  const Range range = node.range();
  std::string written(text(node));
  if (node.is("true false")) return make(node.is("true") ? Syntax::True : Syntax::False, range);
  if (node.is("null")) return make(Syntax::None, range);
  if (written == "\"...\"") return make(Syntax::Ellipsis, range);
  Node result = make(Syntax::OtherLiteral, range);
  if (node.is("string_literal") && written.size() >= 2) {
    result.kind = Syntax::String;
    result.value = static_cast<std::uint32_t>(tree_.strings.size());
    tree_.strings.push_back(tree_.unescaped.emplace_back(written.substr(1, written.size() - 2)));
  } else if (node.is("number_literal")) {
    std::erase(written, '\'');
    const bool whole = mentions(written, {"x", "X"}) || !mentions(written, {".", "e", "E"});
    result.kind = whole ? Syntax::Integer : Syntax::Float;
    result.value = static_cast<std::uint32_t>(whole ? tree_.integers.size() : tree_.floats.size());
    if (whole) tree_.integers.push_back(std::strtoll(written.c_str(), nullptr, 0));
    else tree_.floats.push_back(std::strtod(written.c_str(), nullptr));
  }
  return result;
}

Node CppLowering::operation(CppNode node) {
  const Range range = node.range();
  const std::string_view op = text(node["operator"]);
  Node result;
  if (node.is("unary_expression")) {
    result = make(Syntax::Unary, range, {expression(node["argument"])});
    result.op = operator_spelled(op == "!" ? "not" : op, Operator::Not);
    return result.op != Operator::None ? result : make(Syntax::OtherLiteral, range);
  }
  const Node left = expression(node["left"]);
  const Node right = expression(node["right"]);
  if (is_one_of(op, "&& and || or"))
    return make(is_one_of(op, "&& and") ? Syntax::And : Syntax::Or, range, {left, right});
  const Operator found = operator_spelled(op, Operator::Add);
  if (found == Operator::None) return make(Syntax::OtherLiteral, range);
  result = ast::is_arithmetic(found) ? make(Syntax::Binary, range, {left, right})
                                     : make(Syntax::Comparator, right.range, {right});
  result.op = found;
  return ast::is_arithmetic(found) ? result : make(Syntax::Compare, range, {left, result});
}

Node CppLowering::call_of(Range range, Node callee, CppNode arguments, Nodes first) {
  first.insert(first.begin(), callee);
  for (const CppNode argument : arguments.children()) first.push_back(expression(argument));
  return make(Syntax::Call, range, first);
}

Node CppLowering::construct(Range range, CppNode type, CppNode arguments) {
  return call_of(range, name(range, "__construct__"), arguments, {name(type.range(), type_name(type))});
}

Node CppLowering::call(CppNode node) {
  const Range range = node.range();
  const CppNode arguments = node["arguments"];
  CppNode callee = node["function"];
  if (callee.is("field_expression") && !arguments.first().present() && is_one_of(text(callee["field"]), "get value"))
    return expression(callee["argument"]);
  while (callee.is("qualified_identifier")) callee = callee["name"];
  const std::string_view called = text(callee.is("template_function") ? callee["name"] : callee);
  const CppNode parameter = callee["arguments"].first();
  if (called.ends_with("_cast") || callee.is("primitive_type")) return expression(arguments.first());
  if (called == "assert") return call_of(range, name(range, "TORCH_CHECK"), arguments);
  if (called == "tie")
    return make(Syntax::Tuple, range, [&] {
      Nodes targets;
      for (const CppNode target : arguments.children()) targets.push_back(expression(target));
      return targets;
    }());
  if (parameter.present() && is_one_of(called, "make_unique make_shared make_intrusive"))
    return construct(range, parameter, arguments);
  if (parameter.is("number_literal") && called == "get")
    return make(Syntax::Subscript, range, {expression(arguments.first()), literal(parameter)});
  return call_of(range, expression(node["function"]), arguments);
}

Node CppLowering::lambda(CppNode node) {
  scopes_.emplace_back();
  const Node listed = make(Syntax::Group, node.range(), parameters(node["declarator"]["parameters"], false));
  const Node body = block(node["body"]);
  scopes_.pop_back();
  return make(Syntax::Lambda, node.range(), {listed, body});
}

}  // namespace torchvet
