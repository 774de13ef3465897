#include "analyzers/program/reach.h"

namespace torchvet {

Reach::Target Reach::resolve_name(const SourceFile& file, Symbol name, int hops, const Node* place) {
  if (hops > 8) return {};
  const Scope& scope = place != nullptr ? file.outline().globals_at(*place) : file.outline().globals();
  const auto* bindings = scope.find(name);
  if (bindings == nullptr) {
    if (const SourceFile* child = hops > 0 ? program_.submodule(file, name) : nullptr) return {child};
    const SourceFile* source = scope.star_imports.empty() ? nullptr : program_.star_source(file, name);
    return source != nullptr ? resolve_name(*source, name, hops + 1) : Target{};
  }
  const auto& [statement, alias, fallback] = bindings->front();
  if (statement->is(Syntax::Function) || statement->is(Syntax::Class)) return {&file, statement};
  // A registry or an alias, unless it is a large table of data.
  if (alias == nullptr)
    return statement->range.end - statement->range.begin < 1000 ? Target{&file, statement} : Target{};
  if (statement->is(Syntax::Import)) return {program_.import(file, (*alias)[0].present() ? alias->name() : name)};
  const SourceFile* source = program_.import(file, statement->name());
  if (source == &file) return {program_.submodule(file, alias->name())};
  return source != nullptr ? resolve_name(*source, alias->name(), hops + 1) : Target{};
}

Reach::Target Reach::resolve(const SourceFile& file, const Node& reference) {
  if (reference.is(Syntax::Name)) return resolve_name(file, reference.name(), 0, &reference);
  if (!reference.is(Syntax::Attribute)) return {};
  const Target parent = resolve(file, reference[0]);
  return parent.file != nullptr && parent.definition == nullptr ? resolve_name(*parent.file, reference.name(), 1)
                                                                : parent;
}

bool Reach::search(const SourceFile& file, const Node& definition, int depth) {
  const auto [entry, fresh] = known_.try_emplace({&definition, depth}, false);
  if (!fresh || depth == 0) return entry->second;
  bool found = false;
  const auto follow = [&](const Node& node) {
    if (found || node.is(Syntax::Import) || (node.is(Syntax::Parameter) && !node[1].present())) return false;
    if (node.final_name() == Symbol::Empty) return true;
    // Initialisers write, but only while a model is built.
    if (const std::string_view name = spelling(node.final_name());
        name.ends_with("normal_") || name.ends_with("uniform_"))
      return false;
    const auto [source, target] = resolve(file, node);
    if (target != nullptr &&
        spelling(target->is(Syntax::Function) ? target->name() : Symbol::Empty).starts_with("init"))
      return false;
    if (target == nullptr || target == &definition)
      return node.is(Syntax::Attribute) && source == nullptr && !node[0].is(Syntax::Name);
    // What a class of this file constructs is left to that class's own entry point.
    found = source->outline().marks.may_write_input(*target) ||
            (!(target->is(Syntax::Class) && source == &file) && search(*source, *target, depth - 1));
    return false;
  };
  if (!definition.is(Syntax::Class)) {
    walk(definition.is(Syntax::Function) ? definition.last() : definition, follow);
    if (definition.is(Syntax::Function)) walk(definition[1], follow);
    return known_[{&definition, depth}] = found;
  }
  for (const Node& member : definition.last().children()) {
    const std::string_view name = member.is(Syntax::Function) ? spelling(member.name()) : "init";
    const bool sets_up = name.find("init") != std::string_view::npos || name.find("reset") != std::string_view::npos;
    if (is_one_of(name, "__init__ forward __call__") || (depth == kDepth && !sets_up)) {
      walk(member[1], follow);
      walk(member.last(), follow);
    }
  }
  for (const Node& base : definition[1].children()) {
    const auto [source, target] = resolve(file, base);
    found = found || (target != nullptr && target->is(Syntax::Class) &&
                      (source->outline().marks.may_write(*target) || search(*source, *target, depth - 1)));
  }
  return known_[{&definition, depth}] = found;
}

}  // namespace torchvet
