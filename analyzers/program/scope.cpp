#include "analyzers/program/scope.h"

namespace torchvet {

Symbol bound_name(const Node& import, const Node& alias) {
  if (alias[0].present()) return alias[0].name();
  if (import.is(Syntax::ImportFrom)) return alias.name();
  const std::string_view dotted = spelling(alias.name());
  return intern(dotted.substr(0, dotted.find('.')));
}

Scope::Scope(const Node& body) {
  add(body, false);
  for (const auto& [name, statements] : bindings)
    maybe_bound_.set(static_cast<std::size_t>(name) % maybe_bound_.size());
}

void Scope::add_target(const Node& target, const Binding& binding) {
  if (target.is(Syntax::Name)) bindings[target.name()].push_back(binding);
  if (!target.is(Syntax::Tuple) && !target.is(Syntax::List)) return;
  for (const Node& part : target.children()) add_target(part, binding);
}

void Scope::add(const Node& statement, bool fallback) {
  const Binding binding{&statement, nullptr, fallback};
  switch (statement.kind) {
    case Syntax::Function:
    case Syntax::Class: bindings[statement.name()].push_back(binding); break;
    case Syntax::Annotated:
      if (statement[2].present()) add_target(statement[0], binding);
      break;
    case Syntax::Augmented:
    case Syntax::Assign:
      for (const Node& target : statement.children().first(statement.size - 1)) add_target(target, binding);
      break;
    case Syntax::Import:
    case Syntax::ImportFrom:
      for (const Node& alias : statement.children()) {
        if (alias.name() == "*"_sym) star_imports.push_back(&statement);
        else bindings[bound_name(statement, alias)].push_back({&statement, &alias, fallback});
      }
      break;
    case Syntax::Block:
      for (const Node& inner : statement.children()) add(inner, fallback);
      break;
    case Syntax::If:
      add(statement[1], fallback);
      add(statement[2], true);
      break;
    case Syntax::Try:
      add(statement[0], fallback);
      for (const Node& handler : statement[1].children()) add(handler.last(), true);
      add(statement[2], fallback);
      break;
    case Syntax::With: add(statement.last(), fallback); break;
    default: break;
  }
}

}  // namespace torchvet
