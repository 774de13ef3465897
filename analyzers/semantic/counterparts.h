#pragma once

#include <vector>

#include "analyzers/program/source_file.h"

namespace torchvet {

/// Pairs the nodes of a file with those of its next text, where an edit has changed only the bodies of functions.
class Counterparts {
 public:
  Counterparts(const SourceFile& before, const SourceFile& after);

  /// Whether all that is outside the bodies of functions is as it was. If not, `of` means nothing.
  [[nodiscard]] bool same_outside_bodies() const { return same_outside_bodies_; }
  /// Null for a function whose body has changed (but not for its class), and for the root, which stands for the whole
  /// text. A node of another file is its own.
  [[nodiscard]] const Node* of(const Node& node) const;

 private:
  [[nodiscard]] bool same_value(const Node& old, const Node& fresh) const;
  bool pair(const Node& old, const Node& fresh);

  const SourceFile& before_;
  const SourceFile& after_;
  const Outline& old_ = before_.outline();
  const Outline& fresh_ = after_.outline();
  std::vector<const Node*> counterparts_;  ///< By the index of the old node.
  bool same_outside_bodies_ = false;
};

}  // namespace torchvet
