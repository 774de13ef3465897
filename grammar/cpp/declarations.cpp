#include <algorithm>

#include "grammar/cpp/lowering.h"

namespace torchvet {
namespace {

constexpr Words kLists =
    "vector array List ArrayRef IntArrayRef TensorList initializer_list SmallVector deque tuple pair";
constexpr Words kWrappers = "unique_ptr shared_ptr optional intrusive_ptr reference_wrapper";
/// What holds declarations without hiding them. Of a conditional's arms, only the first is read.
constexpr Words kTransparent =
    "namespace_definition linkage_specification declaration_list template_declaration preproc_if preproc_ifdef ERROR";

Node with_name(Node node, std::string_view name) {
  node.value = static_cast<std::uint32_t>(intern(name));
  return node;
}

CppNode function_declarator(CppNode declarator) {
  while (declarator.is("pointer_declarator reference_declarator")) declarator = declarator.last();
  return declarator.is("function_declarator") ? declarator : CppNode();
}

}  // namespace

Tree CppLowering::run(CppNode root) && {
  Nodes globals;
  declare_all(root, globals);
  return finish(make(Syntax::Block, {0, static_cast<std::uint32_t>(source_.size())}, globals));
}

void CppLowering::declare_all(CppNode parent, Nodes& out) {
  for (const CppNode child : parent.children()) declare(child, out);
}

void CppLowering::declare(CppNode node, Nodes& out) {
  const Range range = node.range();
  const auto alias = [&](std::string_view called, std::string_view target) {
    out.push_back(make(Syntax::Annotated, range, {name(range, called), Node{}, name(range, target)}));
  };
  if (node.is(kTransparent)) {
    declare_all(node, out);
  } else if (node.is("preproc_include")) {
    out.push_back(include(node));
  } else if (node.is("class_specifier struct_specifier") && node["body"].present()) {
    out.push_back(record(node));
  } else if (node.is("function_definition") && node["body"].present()) {
    out.push_back(function(node, false));
  } else if (node.is("alias_declaration")) {
    alias(text(node["name"]), type_name(node["type"]));
  } else if (node.is("declaration")) {
    for (const CppNode declarator : node.children("declarator")) {
      if (!function_declarator(declarator).present()) out.push_back(variable(node, declarator));
    }
  } else if (node.is("expression_statement") && text(node.first()["function"]) == "TORCH_MODULE") {
    const std::string holder(text(node.first()["arguments"].first()));
    alias(holder, holder + "Impl");
  }
}

Node CppLowering::include(CppNode node) {
  const std::string_view path = text(node["path"]);
  const Node all = with_name(make(Syntax::Alias, node.range(), {Node{}}), "*");
  return with_name(make(Syntax::ImportFrom, node.range(), {all}),
                   path.size() > 2 ? path.substr(1, path.size() - 2) : "?");
}

Node CppLowering::record(CppNode node) {
  const Range range = node.range();
  Nodes bases;
  for (const CppNode part : node.children()) {
    for (const CppNode base : part.is("base_class_clause") ? part.children() : std::vector<CppNode>{}) {
      if (!base.is("access_specifier")) bases.push_back(name(base.range(), type_name(base)));
    }
  }
  Nodes methods;
  Nodes fields;
  members(node["body"], methods, fields);
  methods.push_back(function_of(range, "__fields__", parameters({}, true), make(Syntax::Block, range, fields)));
  return with_name(
      make(Syntax::Class, range,
           {make(Syntax::Group, range), make(Syntax::Group, range, bases), make(Syntax::Block, range, methods)}),
      last_cpp_name(intern(qualified_name(node["name"]))));
}

void CppLowering::members(CppNode body, Nodes& methods, Nodes& fields) {
  for (const CppNode member : body.children()) {
    if (member.is(kTransparent)) members(member, methods, fields);
    else if (member.is("function_definition") && member["body"].present()) methods.push_back(function(member, true));
    else if (member.is("field_declaration")) field(member, methods, fields);
  }
}

/// The class keeps each field's type, for the constructors that initialise it.
void CppLowering::field(CppNode node, Nodes& methods, Nodes& fields) {
  const Range range = node.range();
  const std::vector<CppNode> declarators = node.children("declarator");
  for (const CppNode declarator : declarators) {
    const std::string called(text(innermost(declarator)));
    if (function_declarator(declarator).present()) continue;
    const std::string type = type_name(node["type"]);
    methods.push_back(make(Syntax::Annotated, range, {name(range, called + "?type"), Node{}, name(range, type)}));
    const Node target = with_name(make(Syntax::Attribute, declarator.range(), {name(range, "this")}), called);
    const CppNode value = declarator.range() == declarators.back().range() ? node["default_value"] : CppNode();
    fields.push_back(make(Syntax::Assign, range, {target, initial_value(node["type"], declarator, value)}));
  }
}

Node CppLowering::function_of(Range range, std::string_view name, const Nodes& parameters, Node body) {
  return with_name(
      make(Syntax::Function, range, {make(Syntax::Group, range), make(Syntax::Group, range, parameters), Node{}, body}),
      name);
}

Node CppLowering::function(CppNode node, bool in_class) {
  const CppNode declarator = function_declarator(node["declarator"]);
  const std::string whole = qualified_name(declarator["declarator"]);
  std::string called(last_cpp_name(intern(whole)));
  const std::string owner(
      whole.size() > called.size() + 2 ? last_cpp_name(intern(whole.substr(0, whole.size() - called.size() - 2))) : "");
  // Only convention tells a class from a namespace.
  const bool outside = !owner.empty() && owner.front() >= 'A' && owner.front() <= 'Z';
  if (called == "operator()") called = "__call__";
  else if (called.starts_with('~')) called = "__del__";
  else if ((in_class || outside) && !node["type"].present()) called = "__init__";

  scopes_.emplace_back();
  const Nodes listed = parameters(declarator["parameters"], in_class || outside);
  Nodes initialisers;
  for (const CppNode part : node.children()) {
    for (const CppNode one : part.is("field_initializer_list") ? part.children() : std::vector<CppNode>{})
      initialisers.push_back(member_initialiser(one));
  }
  const Node body = block(node["body"], initialisers);
  scopes_.pop_back();
  return function_of(node.range(), outside ? owner + "::" + called : called, listed, body);
}

CppLowering::Nodes CppLowering::parameters(CppNode list, bool with_this) {
  Nodes listed;
  if (with_this) listed.push_back(with_name(make(Syntax::Parameter, list.range(), {Node{}, Node{}}), "this"));
  for (const CppNode one : list.children()) {
    const CppNode type = one["type"];
    if (!one["declarator"].present() && (text(type) == "void" || !type.present())) continue;
    const bool scalar = type.is("primitive_type sized_type_specifier");
    const Node annotation = name(type.range(), scalar ? "int" : last_cpp_name(intern(type_name(type))));
    const Node fallback = one["default_value"].present() ? expression(one["default_value"]) : Node{};
    Node parameter = make(Syntax::Parameter, one.range(), {annotation, fallback});
    parameter.value = static_cast<std::uint32_t>(bind(text(innermost(one["declarator"]))));
    listed.push_back(parameter);
  }
  return listed;
}

/// By convention, a name with a capital is a base class.
Node CppLowering::member_initialiser(CppNode node) {
  const Range range = node.range();
  const std::string called = qualified_name(node.first());
  const std::string_view last = last_cpp_name(intern(called));
  if (last.empty() || (last.front() >= 'A' && last.front() <= 'Z')) {
    const Node base = with_name(make(Syntax::Attribute, range, {name(range, called)}), "__init__");
    return make(Syntax::Expression, range, {call_of(range, base, node.last(), {name(range, "this")})});
  }
  const Node value = call_of(range, name(range, "__construct__"), node.last(), {name(range, called + "?type")});
  return make(Syntax::Assign, range,
              {with_name(make(Syntax::Attribute, node.first().range(), {name(range, "this")}), called), value});
}

Node CppLowering::variable(CppNode declaration, CppNode declarator) {
  CppNode value = declarator.is("init_declarator") ? declarator["value"] : declaration["value"];
  // Within a function, `Guard guard(stream);` is no prototype.
  if (declarator.is("function_declarator")) value = declarator["parameters"];
  const Node initial = initial_value(declaration["type"], declarator, value);
  return make(Syntax::Annotated, declaration.range(), {pattern(declarator), Node{}, initial});
}

Node CppLowering::initial_value(CppNode type, CppNode declarator, CppNode value) {
  const Range range = value.present() ? value.range() : declarator.range();
  const CppNode inner = declarator.is("init_declarator") ? declarator["declarator"] : declarator;
  const std::string_view outer = last_cpp_name(intern(qualified_name(type)));
  if (value.present() && !value.is("initializer_list argument_list parameter_list")) return expression(value);
  if (value.is("initializer_list") && (is_one_of(outer, kLists) || inner.is("array_declarator")))
    return expression(value);
  const bool holds = is_one_of(outer, kWrappers) ||
                     inner.is("pointer_declarator reference_declarator array_declarator") ||
                     type.is("primitive_type sized_type_specifier placeholder_type_specifier");
  if (!holds) return construct(range, type, value);
  return value.first().present() ? expression(value.first()) : make(Syntax::OtherLiteral, range);
}

Node CppLowering::pattern(CppNode declarator) {
  const CppNode inner = innermost(declarator);
  if (!inner.is("structured_binding_declarator")) {
    Node target = make(Syntax::Name, inner.range());
    target.value = static_cast<std::uint32_t>(bind(text(inner)));
    return target;
  }
  Nodes parts;
  for (const CppNode part : inner.children()) parts.push_back(pattern(part));
  return make(Syntax::Tuple, inner.range(), parts);
}

CppNode CppLowering::innermost(CppNode declarator) {
  while (declarator.kind().ends_with("_declarator") && !declarator.is("structured_binding_declarator"))
    declarator = declarator["declarator"].present() ? declarator["declarator"] : declarator.last();
  return declarator;
}

/// For a smart pointer or an optional, that of what it holds.
std::string CppLowering::type_name(CppNode type) const {
  if (type.is("type_descriptor")) return type_name(type["type"]);
  std::string called = qualified_name(type);
  if (!is_one_of(last_cpp_name(intern(called)), kWrappers)) return called;
  while (type.is("qualified_identifier")) type = type["name"];
  return type["arguments"].present() ? type_name(type["arguments"].first()) : called;
}

}  // namespace torchvet
