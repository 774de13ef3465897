#include "grammar/ast.h"

namespace torchvet {

std::string_view spelling(Operator op) {
  static constexpr auto kSpellings =
      std::to_array<std::string_view>({"",   "+",      "-",   "*",  "@",  "/", "//", "%",  "**", "<<", ">>",
                                       "|",  "^",      "&",   "==", "!=", "<", "<=", ">",  ">=", "is", "is not",
                                       "in", "not in", "not", "-",  "+",  "~", "*",  "*,", "**"});
  static_assert(kSpellings.size() == static_cast<std::size_t>(Operator::VariadicKeywords) + 1);
  return kSpellings[static_cast<std::size_t>(op)];
}

Operator operator_spelled(std::string_view text, Operator first) {
  for (auto op = static_cast<int>(first); op <= static_cast<int>(Operator::Invert); ++op) {
    if (spelling(static_cast<Operator>(op)) == text) return static_cast<Operator>(op);
  }
  return Operator::None;
}

std::vector<const Node*> enclosing(const Node& root, const Node& inner) {
  if (&root == &inner) return {&root};
  for (const Node& child : root.children()) {
    const bool may_hold = child.range.contains(inner.range) || child.is(Syntax::Group);
    std::vector<const Node*> path = may_hold ? enclosing(child, inner) : std::vector<const Node*>{};
    if (path.empty()) continue;
    path.push_back(&root);
    return path;
  }
  return {};
}

}  // namespace torchvet
