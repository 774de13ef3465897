#pragma once

#include <bitset>
#include <unordered_map>
#include <vector>

#include "grammar/ast.h"

namespace torchvet {

/// A statement that gives a name its value.
struct Binding {
  const Node* statement = nullptr;
  const Node* alias = nullptr;  ///< Within an import.
  bool fallback = false;        ///< In an `else` or an `except`.
};

/// What the body of a module or a class binds, so that a name can be evaluated without running the rest.
struct Scope {
  explicit Scope(const Node& body);

  [[nodiscard]] const std::vector<Binding>* find(Symbol name) const {
    // Most searches, through the bases of a class, find nothing.
    if (!maybe_bound_[static_cast<std::size_t>(name) % maybe_bound_.size()]) return nullptr;
    const auto found = bindings.find(name);
    return found == bindings.end() ? nullptr : &found->second;
  }

  std::unordered_map<Symbol, std::vector<Binding>> bindings;
  std::vector<const Node*> star_imports;

 private:
  void add(const Node& statement, bool fallback);
  void add_target(const Node& target, const Binding& binding);

  std::bitset<512> maybe_bound_;
};

/// The name that one alias of an import binds.
Symbol bound_name(const Node& import, const Node& alias);

}  // namespace torchvet
