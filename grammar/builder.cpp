#include "grammar/builder.h"

namespace torchvet {

Node Builder::make(Syntax kind, Range range, std::span<const Node> children) {
  const auto first = static_cast<std::uint32_t>(tree_.nodes.size());
  for (Node child : children) {
    child.distance = child.size == 0 ? 0 : static_cast<std::uint32_t>(tree_.nodes.size()) - child.distance;
    tree_.nodes.push_back(child);
  }
  return {.kind = kind, .range = range, .distance = first, .size = static_cast<std::uint32_t>(children.size())};
}

Tree Builder::finish(Node root) {
  root.distance = static_cast<std::uint32_t>(tree_.nodes.size()) - root.distance;
  tree_.nodes.push_back(root);
  tree_.nodes.shrink_to_fit();
  return std::move(tree_);
}

}  // namespace torchvet
