#include "analyzers/semantic/counterparts.h"

#include "analyzers/program/notebook.h"
#include "analyzers/semantic/effects.h"

namespace torchvet {

Counterparts::Counterparts(const SourceFile& before, const SourceFile& after)
    : before_(before), after_(after), counterparts_(old_.tree.nodes.size()) {
  const bool same_cells =
      old_.notebook && fresh_.notebook ? old_.notebook->runs_like(*fresh_.notebook) : old_.notebook == fresh_.notebook;
  same_outside_bodies_ = same_cells && old_.rebound == fresh_.rebound && pair(old_.tree.root(), fresh_.tree.root());
  counterparts_[old_.tree.index(old_.tree.root())] = nullptr;
}

const Node* Counterparts::of(const Node& node) const {
  return old_.tree.holds(node) ? counterparts_[old_.tree.index(node)] : &node;
}

bool Counterparts::same_value(const Node& old, const Node& fresh) const {
  switch (old.kind) {
    case Syntax::Integer: return old_.tree.integers[old.value] == fresh_.tree.integers[fresh.value];
    case Syntax::Float: return old_.tree.floats[old.value] == fresh_.tree.floats[fresh.value];
    case Syntax::String: return old_.tree.strings[old.value] == fresh_.tree.strings[fresh.value];
    default: return old.value == fresh.value;
  }
}

/// Records the counterparts below `old`. Returns whether the two are alike, but for the bodies of functions.
bool Counterparts::pair(const Node& old, const Node& fresh) {
  if (old.kind != fresh.kind || old.op != fresh.op || old.size != fresh.size || !same_value(old, fresh) ||
      before_.effects().of(old) != after_.effects().of(fresh))
    return false;
  const bool has_body = old.is(Syntax::Function);
  for (std::size_t index = 0; index < old.size - (has_body ? 1 : 0); ++index) {
    if (!pair(old[index], fresh[index])) return false;
  }
  // The effects in a body can change with the functions that it calls, while its text does not.
  if (!has_body || (old.range.in(before_.text) == fresh.range.in(after_.text) && pair(old.last(), fresh.last())))
    counterparts_[old_.tree.index(old)] = &fresh;
  return true;
}

}  // namespace torchvet
