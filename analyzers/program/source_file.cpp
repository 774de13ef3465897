#include "analyzers/program/source_file.h"

#include <algorithm>

#include "grammar/parse.h"

namespace torchvet {
namespace {

bool is_text_or_list(const Node& node) {
  return node.is(Syntax::String) || node.is(Syntax::FormattedString) || node.is(Syntax::List) ||
         node.is(Syntax::Tuple) || node.is(Syntax::ListComprehension);
}

bool is_writing_call(const Node& call) {
  const std::string_view name = spelling(call[0].final_name());
  if (name.ends_with('_')) return !name.ends_with("__") && name != "requires_grad_";
  if (call.last().is(Syntax::True) && (name.ends_with("LU") || name.ends_with("lu") || name.starts_with("Dropout")))
    return true;
  return call[0].is(Syntax::Subscript) ||
         is_one_of(name, "backward manual_backward grad step load_state_dict all_reduce broadcast");
}

bool is_write(const Node& node) {
  switch (node.kind) {
    case Syntax::Augmented: return !is_text_or_list(node[1]);
    case Syntax::Assign: {
      const auto writes = [](const Node& target) {
        return (target.is(Syntax::Subscript) && !is_text_or_list(target[1])) ||
               (target.is(Syntax::Subscript) && target[1].is(Syntax::Tuple)) ||
               (target.is(Syntax::Attribute) && (target.name() == "data"_sym || target.name() == "inplace"_sym));
      };
      return writes(node[0]) || (node[0].is(Syntax::Tuple) && std::ranges::any_of(node[0].children(), writes));
    }
    case Syntax::Keyword:
      return node.name() == "out"_sym || node.name() == "max_norm"_sym ||
             (node.name() == "inplace"_sym && !node[0].is(Syntax::False));
    case Syntax::Call: return is_writing_call(node);
    default: return false;
  }
}

}  // namespace

Outline::Outline(std::string_view text) : tree(parse_python(text)), marks_(tree.nodes.size()) {
  scopes_.emplace(&tree.root(), Scope(tree.root()));
  for (const Node& node : tree.nodes) {
    if (node.is(Syntax::Class)) scopes_.emplace(&node.last(), Scope(node.last()));
    if (node.is(Syntax::Global)) {
      for (const Node& name : node.children()) rebound.insert(name.name());
    }
    std::uint8_t& own = marks_[tree.index(node)];
    if (is_write(node)) own |= kWrites;
    if (node.is(Syntax::Yield) || node.is(Syntax::YieldFrom)) own |= kYields;
    if (node.is(Syntax::Call) && node[0].final_name() == "Parameter"_sym) own |= kMakesParameter;
  }
  // Each pass carries the marks one call further.
  std::unordered_set<Symbol> writers;
  for (int pass = 0; pass < 4; ++pass) {
    const std::size_t known = writers.size();
    mark(writers);
    if (writers.size() == known) break;
  }
}

void Outline::mark(std::unordered_set<Symbol>& writers) {
  for (const Node& node : tree.nodes) {
    std::uint8_t& own = marks_[tree.index(node)];
    for (const Node& child : node.children()) own |= marks_[tree.index(child)];
    if (node.is(Syntax::Call) && writers.contains(node[0].final_name())) own |= kWrites;
    if (!node.is(Syntax::Function) && !node.is(Syntax::Class) && !node.is(Syntax::Lambda)) continue;
    const bool constructor = node.name() == "__init__"_sym;
    if ((own & kMakesParameter) != 0 && !constructor) own |= kWrites;
    own &= kWrites;
    if (own != 0 && !constructor && !node.is(Syntax::Lambda) && node.name() != "forward"_sym)
      writers.insert(node.name());
  }
}

}  // namespace torchvet
