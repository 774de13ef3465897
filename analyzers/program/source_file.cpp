#include "analyzers/program/source_file.h"

#include "grammar/parse.h"

namespace torchvet {

Outline::Outline(std::string_view text) : tree(parse_python(text)) {
  scopes_.emplace(&tree.root(), Scope(tree.root()));
  for (const Node& node : tree.nodes) {
    if (node.is(Syntax::Class)) scopes_.emplace(&node.last(), Scope(node.last()));
    if (!node.is(Syntax::Global)) continue;
    for (const Node& name : node.children()) rebound.insert(name.name());
  }
}

}  // namespace torchvet
