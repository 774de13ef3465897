#pragma once

#include <initializer_list>
#include <vector>

#include "grammar/ast.h"

namespace torchvet {

/// Builds a Tree from the leaves up. A node travels by value, with the index of its first child in `distance`, until
/// its parent places it.
class Builder {
 protected:
  using Nodes = std::vector<Node>;

  Node make(Syntax kind, Range range, std::span<const Node> children);
  Node make(Syntax kind, Range range, std::initializer_list<Node> children = {}) {
    return make(kind, range, std::span(children.begin(), children.size()));
  }
  Tree finish(Node root);

  Tree tree_;
};

}  // namespace torchvet
