#pragma once

#include "analyzers/semantic/effect.h"
#include "analyzers/semantic/qualified_names.h"

namespace torchvet {

/// What each piece of a file may do, judging by its resolved calls and by the file's own definitions.
/// This chooses what to run. No finding rests on it.
class Effects {
 public:
  explicit Effects(const Outline& outline);

  /// For a class, what building or calling it may do.
  [[nodiscard]] Effect of(const Node& node) const { return effects_[tree_.index(node)]; }
  [[nodiscard]] bool has(const Node& node, Effect any) const { return has_any(of(node), any); }
  [[nodiscard]] bool may_write(const Node& node) const { return has(node, Effect::Writes); }
  /// Whether runs are steered towards it.
  [[nodiscard]] bool is_sought(const Node& node) const {
    return has(node, Effect::Writes | Effect::Suspect | Effect::MayValidate | Effect::KeepsWeights);
  }
  [[nodiscard]] bool may_capture(const Node& node) const { return has(node, Effect::Captures); }

  const QualifiedNames names;

 private:
  [[nodiscard]] Effect own_effect(const Node& node) const;
  [[nodiscard]] Effect effect_of_name(const Node& node) const;
  [[nodiscard]] Effect effect_of_call(const Node& node) const;
  [[nodiscard]] Effect effect_of_class(const Node& node) const;
  [[nodiscard]] Effect effect_of_callee(const Node& node) const;
  [[nodiscard]] bool writes_parameter(const Node& node) const;
  [[nodiscard]] Effect effect_of_statement(const Node& call) const;
  void mark_unread_results(const Node& function);
  /// Carries effects up the tree, and one call further. Returns whether a callee has gained any.
  bool propagate();
  bool add_to_callee(Symbol name, Effect effect);

  const Tree& tree_;
  std::vector<Effect> effects_;
  /// What a call of each name may do. Methods of one name count as one, since a receiver's class is rarely known.
  FlatMap<Symbol, Effect> callees_;
  FlatMap<Symbol, Effect> classes_;
};

}  // namespace torchvet
