#include "analyzers/program/marks.h"

#include <algorithm>
#include <utility>

namespace torchvet {
namespace {

bool is_text_or_list(const Node& node) {
  return node.is(Syntax::String) || node.is(Syntax::FormattedString) || node.is(Syntax::List) ||
         node.is(Syntax::Tuple) || node.is(Syntax::ListComprehension);
}

/// The name at the start of `x.a[0].b()`, or of the first argument of `torch.f(x)`.
Symbol root_name(const Node& expression) {
  const Node* node = &expression;
  while (node->is(Syntax::Attribute) || node->is(Syntax::Subscript) ||
         (node->is(Syntax::Call) && (*node)[0].is(Syntax::Attribute)))
    node = &(*node)[0];
  return node->is(Syntax::Name) ? node->name() : Symbol::Empty;
}

bool is_written_target(const Node& target) {
  if (target.is(Syntax::Tuple)) return std::ranges::any_of(target.children(), is_written_target);
  if (target.is(Syntax::Subscript) && spelling(target[0].final_name()).ends_with("kwargs")) return false;
  if (target.is(Syntax::Subscript))
    return !is_text_or_list(target[1]) || target[1].is(Syntax::Tuple) || target[1].is(Syntax::List);
  return target.is(Syntax::Attribute) && target.name() == "data"_sym;
}

bool asks_for_inplace(const Node& node) {
  if (node.is(Syntax::Keyword))
    return (node.name() == "inplace"_sym || node.name() == "max_norm"_sym) && !node[0].is(Syntax::False);
  if (node.is(Syntax::Assign))
    return node[0].is(Syntax::Attribute) && node[0].name() == "inplace"_sym && node[1].is(Syntax::True);
  if (!node.is(Syntax::Call) || !node.last().is(Syntax::True)) return false;
  const std::string_view name = spelling(node[0].final_name());
  return name.find("LU") != std::string_view::npos || name.ends_with("lu") || name.starts_with("Dropout") ||
         name.starts_with("Hard");
}

bool is_initialiser(const Node& call) {
  const std::string_view name = spelling(call[0].final_name());
  return (call[0].is(Syntax::Attribute) && call[0][0].final_name() == "init"_sym) ||
         (name.ends_with('_') && (call[0].is(Syntax::Name) || call[0][0].final_name() == "data"_sym) &&
          name.ends_with("normal_"));
}

bool is_capture(const Node& node, const Tree& tree) {
  if (node.is(Syntax::String))
    return tree.strings[node.value] == "reduce-overhead" || tree.strings[node.value] == "max-autotune";
  if (node.is(Syntax::WithItem))
    return node[0].is(Syntax::Call) && node[0].size > 1 && node[0][0].final_name() == "graph"_sym;
  return node.final_name() == "capture_begin"_sym || node.final_name() == "make_graphed_callables"_sym ||
         (node.is(Syntax::Attribute) && node.name() == "graph"_sym && node[0].final_name() == "cuda"_sym);
}

bool is_write(const Node& node) {
  if (node.is(Syntax::Augmented)) return !is_text_or_list(node[1]);
  if (node.is(Syntax::Assign)) return is_written_target(node[0]) && !is_text_or_list(node.last());
  if (node.is(Syntax::Keyword)) return node.name() == "out"_sym;
  if (!node.is(Syntax::Call)) return false;
  const std::string_view name = spelling(node[0].final_name());
  if (name.ends_with('_')) return !name.ends_with("__") && name != "requires_grad_" && !is_initialiser(node);
  const bool launches =
      node[0].is(Syntax::Subscript) && node[0][0].is(Syntax::Name) && node[0][1].final_name() == "grid"_sym;
  return launches || is_one_of(name, "backward manual_backward grad step load_state_dict all_reduce broadcast replay");
}

}  // namespace

Marks::Marks(const Tree& tree) : tree_(tree), bits_(tree.nodes.size()) {
  for (const Node& node : tree.nodes) bits_[tree.index(node)] = own_bits(node);
  // Each pass carries the marks one call further.
  for (int pass = 0; pass < 5 && propagate(); ++pass) {
  }
}

Marks::Bits Marks::own_bits(const Node& node) const {
  if (node.is(Syntax::Yield) || node.is(Syntax::YieldFrom)) return kYields;
  if (is_capture(node, tree_)) return kWrites | kCaptures;
  if (asks_for_inplace(node)) return kWrites | kWritesInput | kMakesWriter;
  if (is_write(node)) return kWrites;
  if (node.is(Syntax::Function)) return writes_parameter(node) ? kWritesInput : 0;
  if (node.is(Syntax::Assign)) {
    const Node& target = node[0].is(Syntax::Tuple) && node[0].size > 0 ? node[0].last() : node[0];
    const bool computed = node.last().is(Syntax::Name) || node.last().kind >= Syntax::Tuple;
    return computed && root_name(target) == "self"_sym ? kKeepsState : 0;
  }
  if (!node.is(Syntax::Call)) return 0;
  if (is_one_of(spelling(node[0].final_name()), "append register_buffer") && root_name(node) == "self"_sym)
    return kKeepsState;
  return node[0].final_name() == "Parameter"_sym || is_initialiser(node) ? kSetsUp : 0;
}

/// Follows a parameter through the assignments that may make views of it, in the order of the text.
bool Marks::writes_parameter(const Node& function) const {
  std::vector<Symbol> aliases;
  for (const Node& parameter : function[1].children()) {
    if (parameter.name() != "self"_sym && parameter.op != Operator::VariadicKeywords)
      aliases.push_back(parameter.name());
  }
  const auto is_alias = [&](const Node& node) {
    return std::ranges::find(aliases, root_name(node.is(Syntax::Keyword) ? node[0] : node)) != aliases.end();
  };
  bool writes = false;
  walk(function.last(), [&](const Node& node) {
    if ((node.is(Syntax::Assign) || node.is(Syntax::For)) && is_alias(node[1])) {
      walk(node[0], [&](const Node& part) {
        if (part.is(Syntax::Name) && aliases.size() < 64 && !is_alias(part)) aliases.push_back(part.name());
        return part.is(Syntax::Tuple);
      });
    }
    if (has(node, kWrites) && node.size > 0)
      writes |= is_alias(node[0]) ||
                (node.is(Syntax::Call) && node.size > 1 && root_name(node[0]) != "self"_sym && is_alias(node[1]));
    return !writes;
  });
  return writes;
}

Marks::Bits Marks::class_bits(const Node& type) const {
  Bits bits = 0;
  for (const Node& base : type[1].children()) {
    if (const auto known = classes_.find(base.final_name()); known != classes_.end()) bits |= known->second;
  }
  for (const Node& member : type.last().children()) {
    if (!member.is(Syntax::Function)) continue;
    const Bits own = bits_[tree_.index(member)];
    if (member.name() == "__init__"_sym && (own & kMakesWriter) != 0) bits |= own & (kWrites | kWritesInput);
    bits |= own & kCaptures;
    if (is_one_of(spelling(member.name()), "forward __call__ training_step backward")) bits |= own;
  }
  return bits;
}

bool Marks::propagate() {
  bool changed = false;
  for (const Node& node : tree_.nodes) {
    Bits& own = bits_[tree_.index(node)];
    for (const Node& child : node.children()) own |= bits_[tree_.index(child)];
    const Symbol name = node.uncalled().final_name();
    // A definition may also be passed on, to be called elsewhere.
    const bool may_call = !node.is(Syntax::Attribute) || node[0].final_name() == "self"_sym;
    if (may_be_callable_[static_cast<std::size_t>(name) % may_be_callable_.size()] && name != Symbol::Empty &&
        may_call) {
      if (const auto known = callables_.find(name); known != callables_.end()) own |= known->second;
    }
    if (node.is(Syntax::Lambda)) own &= ~kYields;
    // As in `step = torch.compile(step, mode="reduce-overhead")`.
    if (node.is(Syntax::Assign) && (own & kCaptures) != 0 && node.last().uncalled().final_name() == "compile"_sym)
      changed |= mark_callable(node[0].final_name(), kWrites | kCaptures);
    if (!node.is(Syntax::Function) && !node.is(Syntax::Class)) continue;

    const std::string_view text = spelling(node.name());
    const bool sets_up = text.find("init") != std::string_view::npos || text.find("reset") != std::string_view::npos;
    if ((own & kSetsUp) != 0 && !sets_up && node.is(Syntax::Function)) own |= kWrites;
    own = node.is(Syntax::Class) ? class_bits(node)
                                 : own & (kWrites | kWritesInput | kKeepsState | kMakesWriter | kCaptures);
    if (node.is(Syntax::Class)) changed |= std::exchange(classes_[node.name()], own) != own && own != 0;
    // A class has an entry point of its own. Whoever uses it matters only if it writes what it is given.
    const Bits to_users =
        ((own & kWritesInput) != 0 ? kWrites | kMakesWriter : 0) | ((own & kCaptures) != 0 ? kWrites | kCaptures : 0);
    const Bits to_callers = node.is(Syntax::Function) ? own : to_users;
    if (to_callers == 0 || is_one_of(text, "__init__ forward __call__")) continue;
    changed |= mark_callable(node.name(), to_callers);
  }
  return changed;
}

bool Marks::mark_callable(Symbol name, Bits bits) {
  may_be_callable_.set(static_cast<std::size_t>(name) % may_be_callable_.size());
  Bits& known = callables_[name];
  return (bits & ~std::exchange(known, known | bits)) != 0;
}

}  // namespace torchvet
