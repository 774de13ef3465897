// Finds the definitions that `torch.library` ties together by name. A module's statements run only on demand, so
// neither an op's decorator nor its `register_autograd` may have run when the op is called.
#include "analyzers/torch/torch.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

/// The string that a call is given first, else empty.
std::string_view first_text(const Node& call, const Frame& module) {
  const Node* given = call.is(Syntax::Call) ? ast::Call(call).argument(0, "name"_sym) : nullptr;
  return given != nullptr && given->is(Syntax::String) ? module.outline->tree.strings[given->value] : "";
}

Value op_defined_in(Interpreter& in, Frame& module, std::string_view name) {
  for (const Node& statement : module.outline->tree.root().children()) {
    const auto names_it = [&](const Node& decorator) { return first_text(decorator, module) == name; };
    if (!statement.is(Syntax::Function) || std::ranges::none_of(ast::Function(statement).decorators(), names_it))
      continue;
    // A fake kernel is registered under the same name, and stays a function.
    if (const Value op = in.variables.member(module, statement.name()); op.is<Instance>()) return op;
  }
  return {};
}

/// `run_registrations(function, name)`: runs the statements beside an op's function that give it a backward.
Value run_registrations(Interpreter& in, Arguments& arguments) {
  const auto* function = arguments[0].as<Function>();
  if (function == nullptr) return None{};
  Frame& module = in.variables.module(*function->enclosing->file);
  for (const Node& statement : module.outline->tree.root().children()) {
    if (!statement.is(Syntax::Expression) || !statement.last().is(Syntax::Call)) continue;
    const ast::Call call(statement.last());
    if (call.name() != "register_autograd"_sym) continue;
    const auto is_the_op = [&](const Node* part) {
      return part != nullptr && part->is(Syntax::Name) && part->name() == function->node->name();
    };
    if (is_the_op(call.receiver()) || is_the_op(call.argument(0, "op"_sym)) ||
        first_text(call.node, module) == arguments[1].text())
      in.evaluate_in(module, call.node);
  }
  return None{};
}

/// `bind_arguments(function, *args, **kwargs)`: a dict of all its parameters, or None if they are not known or some can
/// only be given by name.
Value bind_arguments(Interpreter& in, Arguments& arguments) {
  auto* function = arguments[0].as<Function>();
  if (function == nullptr || arguments.open) return None{};
  Dict* bound = make(Dict{});
  for (const Node& parameter : function->parameters().children()) {
    Value value = arguments.get(bound->entries.size() + 1, parameter.name());
    if (value.missing() && ast::Parameter(parameter).default_value().present())
      value = in.calls.default_of(*function, parameter);
    if (value.missing() || parameter.op != Operator::None) return None{};
    bound->entries.push_back({spelling(parameter.name()), value});
  }
  return bound;
}

}  // namespace

const NativeTable& custom_op_natives() {
  static const NativeTable table{
      {"intrinsics.run_registrations", run_registrations},
      {"intrinsics.bind_arguments", bind_arguments},
  };
  return table;
}

Value find_custom_op(Interpreter& in, std::string_view path) {
  const auto parts = split(path, '.');
  if (parts.size() != 4 || parts[2] == "aten") return {};
  const std::string name = std::string(parts[2]).append("::").append(parts[3]);
  Frame& module = in.variables.module(*in.frame().file);
  if (const Value op = op_defined_in(in, module, name); !op.missing()) return op;
  for (const Node& statement : module.outline->tree.root().children()) {
    if (!ast::is_import(statement)) continue;
    for (const Node& alias : statement.children()) {
      if (alias.name() == "*"_sym) continue;
      auto* imported =
          in.within(module, statement, [&] { return in.variables.import_alias(statement, alias); }).as<Frame>();
      if (const Value op = imported != nullptr ? op_defined_in(in, *imported, name) : Value{}; !op.missing()) return op;
    }
  }
  return {};
}

}  // namespace torchvet
