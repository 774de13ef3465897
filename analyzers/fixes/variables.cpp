#include "analyzers/fixes/variables.h"

namespace torchvet {
namespace {

bool is_assignment(const Node& node) {
  return node.is(Syntax::Assign) || (node.is(Syntax::Annotated) && node.last().present());
}

bool is_loop(const Node& node) { return node.is(Syntax::For) || node.is(Syntax::While); }

/// Whether it mentions the name, other than as a target of its own or within `skipped`.
bool reads(const Node& node, Symbol name, const Node* skipped = nullptr, bool is_target = false) {
  if (&node == skipped) return false;
  if (node.is(Syntax::Name)) return !is_target && node.name() == name;
  return std::ranges::any_of(node.children(), [&](const Node& part) {
    const bool in_group = is_target && (node.is(Syntax::Tuple) || node.is(Syntax::List));
    return reads(part, name, skipped, in_group || (is_assignment(node) && &part != &node.last()));
  });
}

bool replaces(const Node& statement, Symbol name) { return is_assignment(statement) && binds_itself(statement, name); }

/// Whether the first of these statements that has to do with the variable reads it. Nothing if none has.
std::optional<bool> is_read_first(std::span<const Node> statements, Symbol name) {
  for (const Node& statement : statements) {
    if (reads(statement, name)) return true;
    if (replaces(statement, name)) return false;
    // A jump may pass over what follows, so no later assignment can be relied on.
    const auto jumps = [](const Node& node) { return node.is(Syntax::Break) || node.is(Syntax::Continue); };
    if (!is_loop(statement) && !find_all(statement, jumps).empty()) {
      const auto rest = statements.subspan(static_cast<std::size_t>(&statement - statements.data()));
      const bool is_read = std::ranges::any_of(rest, [&](const Node& other) { return reads(other, name); });
      return is_read ? std::optional(true) : std::nullopt;
    }
  }
  return std::nullopt;
}

std::span<const Node> siblings_after(const Node& parent, const Node& child) {
  return parent.children().subspan(static_cast<std::size_t>(&child - parent.children().data()) + 1);
}

}  // namespace

bool assigns_anew(const Node& root, Symbol name) {
  return has_node(root, {0, UINT32_MAX},
                  [&](const Node& node) { return !node.is(Syntax::Augmented) && binds_itself(node, name); });
}

bool is_read_later(const Surroundings& code, Symbol name, bool outlives) {
  if (code.statement == nullptr) return true;
  const Node& statement = *code.statement;
  if (reads(statement, name, code.around.front())) return true;
  if (replaces(statement, name)) return false;
  for (const Node* inner = &statement; inner != code.body; inner = code.parent_of(*inner)) {
    const Node& outer = *code.parent_of(*inner);
    if (outer.is(Syntax::Block)) {
      if (const auto is_read = is_read_first(siblings_after(outer, *inner), name)) return *is_read;
    } else if (is_loop(outer) && inner->is(Syntax::Block)) {
      const bool starts_anew = outer.is(Syntax::For) && has_name(outer[0], name);
      if (!starts_anew && ((outer.is(Syntax::While) && reads(outer[0], name)) ||
                           is_read_first(inner->children(), name).value_or(false)))
        return true;
    }
    // A handler, or the `else` of a loop.
    if ((outer.is(Syntax::Try) || is_loop(outer)) &&
        std::ranges::any_of(siblings_after(outer, *inner), [&](const Node& part) { return reads(part, name); }))
      return true;
  }
  return outlives;
}

const Node* reaching_binding(const Surroundings& code, Symbol name) {
  for (const Node* inner = code.statement; inner != nullptr && inner != code.body; inner = code.parent_of(*inner)) {
    const Node& outer = *code.parent_of(*inner);
    if (!outer.is(Syntax::Block)) {
      if (!outer.is(Syntax::If) && !outer.is(Syntax::With) && assigns_anew(outer, name)) return nullptr;
      continue;
    }
    for (const Node* earlier = inner; earlier != outer.children().data();) {
      --earlier;
      if (assigns_anew(*earlier, name)) return is_assignment(*earlier) ? earlier : nullptr;
    }
  }
  if (code.function == nullptr) return nullptr;
  const auto parameters = (*code.function)[1].children();
  const auto parameter = std::ranges::find(parameters, name, &Node::name);
  return parameter != parameters.end() ? &*parameter : nullptr;
}

bool always_precedes(const Surroundings& code, const Node* place) {
  for (const Node* inner = code.statement; inner != nullptr && inner != code.body; inner = code.parent_of(*inner)) {
    const Node& outer = *code.parent_of(*inner);
    // A notebook has a block for each cell.
    const bool is_optional = inner->is(Syntax::Block) && !outer.is(Syntax::With) && !outer.is(Syntax::Block);
    if (is_optional && (place == nullptr || !inner->range.contains(place->range))) return false;
  }
  return true;
}

const Node* loop_around(const Surroundings& code) {
  const auto end = std::ranges::find(code.around, code.body);
  const auto loop = std::find_if(code.around.begin(), end, [&](const Node* node) {
    const bool is_comprehension = node->kind >= Syntax::ListComprehension && node->kind <= Syntax::Generator;
    const bool runs_once = node->is(Syntax::For) && (*node)[1].range.contains(code.around.front()->range);
    return (is_loop(*node) || is_comprehension) && !runs_once;
  });
  return loop != end ? *loop : nullptr;
}

bool may_be_none(const Surroundings& code, Symbol name) {
  const auto is_it = [&](const Node& node) { return node.is(Syntax::Name) && node.name() == name; };
  const auto is_none = [](const Node& node) { return node.is(Syntax::None); };
  const auto shows_it = [&](const Node& node) {
    if (node.is(Syntax::Compare)) return is_it(node[0]) && is_none(node[1][0]);
    if (node.is(Syntax::Parameter))
      return node.name() == name && (!find_all(node, is_none).empty() || has_name(node, "Optional"_sym));
    return is_assignment(node) && is_it(node[0]) && is_none(node.last());
  };
  return !find_all(code.function != nullptr ? *code.function : *code.body, shows_it).empty();
}

const Node& root_of(const Node& expression) {
  const Node* root = &expression;
  while (root->is(Syntax::Attribute) || root->is(Syntax::Subscript)) root = &(*root)[0];
  return *root;
}

}  // namespace torchvet
