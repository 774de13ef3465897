#include "analyzers/fixes/variables.h"

#include "analyzers/limits.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

/// Whether it mentions the name, other than as a target of its own or within `skipped`.
bool reads(const Node& node, Symbol name, const Node* skipped = nullptr, bool is_target = false) {
  if (&node == skipped) return false;
  if (node.is(Syntax::Name)) return !is_target && node.name() == name;
  return std::ranges::any_of(node.children(), [&](const Node& part) {
    const bool in_group = is_target && (node.is(Syntax::Tuple) || node.is(Syntax::List));
    return reads(part, name, skipped,
                 in_group || (ast::is_plain_assignment(node) && &part != &ast::Assignment(node).value()));
  });
}

bool replaces(const Node& statement, Symbol name) {
  return ast::is_plain_assignment(statement) && binds_itself(statement, name);
}

/// Whether the first of these statements that has to do with the variable reads it. Nothing if none has.
/// `may_skip` says that any of them may be passed over, so that no assignment can be relied on.
std::optional<bool> is_read_first(std::span<const Node> statements, Symbol name, bool may_skip) {
  for (const Node& statement : statements) {
    if (reads(statement, name)) return true;
    if (!may_skip && replaces(statement, name)) return false;
    may_skip = may_skip || (!ast::is_loop(statement) && has_node(statement, statement.range, ast::is_jump));
  }
  return std::nullopt;
}

bool is_outermost(const Surroundings& code, const Node& node) {
  return &node == code.body || code.parent_of(node) == nullptr;
}

/// An exception may then pass over any assignment that follows.
bool is_in_try(const Surroundings& code) {
  return std::ranges::count(code.around.begin(), std::ranges::find(code.around, code.body), Syntax::Try, &Node::kind) >
         0;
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
  if (reads(*code.statement, name, code.around.front())) return true;
  return (!replaces(*code.statement, name) || is_in_try(code)) && is_read_after(code, name, outlives);
}

bool is_read_after(const Surroundings& code, Symbol name, bool outlives) {
  const bool may_skip = is_in_try(code);
  for (const Node* inner = code.statement; !is_outermost(code, *inner); inner = code.parent_of(*inner)) {
    const Node& outer = *code.parent_of(*inner);
    if (outer.is(Syntax::Block)) {
      if (const auto is_read = is_read_first(siblings_after(outer, *inner), name, may_skip)) return *is_read;
    } else if (ast::is_loop(outer) && inner->is(Syntax::Block)) {
      const bool starts_anew = outer.is(Syntax::For) && has_name(ast::For(outer).target(), name);
      if (!starts_anew && ((outer.is(Syntax::While) && reads(ast::Branch(outer).test(), name)) ||
                           is_read_first(inner->children(), name, may_skip).value_or(false)))
        return true;
    }
    // A handler, or the `else` of a loop.
    if ((outer.is(Syntax::Try) || ast::is_loop(outer)) &&
        std::ranges::any_of(siblings_after(outer, *inner), [&](const Node& part) { return reads(part, name); }))
      return true;
  }
  return outlives;
}

const Node* reaching_binding(const Surroundings& code, Symbol name) {
  const auto hides_it = [&](const Node* node) {
    const auto binds_it = [&](const Node& part) {
      return part.is(Syntax::Clause) && has_name(ast::For(part).target(), name);
    };
    return node->is(Syntax::Lambda) ? has_name(ast::Function(*node).parameter_list(), name)
                                    : ast::is_comprehension(*node) && std::ranges::any_of(node->children(), binds_it);
  };
  if (std::ranges::any_of(code.around, hides_it)) return nullptr;
  std::size_t searched = 0;
  for (const Node* inner = code.statement; inner != nullptr && !is_outermost(code, *inner);
       inner = code.parent_of(*inner)) {
    const Node& outer = *code.parent_of(*inner);
    if (!outer.is(Syntax::Block)) {
      if (!outer.is(Syntax::If) && !outer.is(Syntax::With) && assigns_anew(outer, name)) return nullptr;
      continue;
    }
    for (const Node* earlier = inner; earlier != outer.children().data();) {
      --earlier;
      if (++searched > Limits::kSearchedStatements) return nullptr;
      if (assigns_anew(*earlier, name)) return ast::is_plain_assignment(*earlier) ? earlier : nullptr;
    }
  }
  if (code.function == nullptr) return nullptr;
  const auto parameters = ast::Function(*code.function).parameters();
  const auto parameter = std::ranges::find(parameters, name, &Node::name);
  return parameter != parameters.end() ? &*parameter : nullptr;
}

bool always_precedes(const Surroundings& code, const Node* place) {
  for (const Node* inner = code.statement; inner != nullptr && !is_outermost(code, *inner);
       inner = code.parent_of(*inner)) {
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
    const bool runs_once =
        node->is(Syntax::For) && ast::For(*node).iterable().range.contains(code.around.front()->range);
    return (ast::is_loop(*node) || ast::is_comprehension(*node)) && !runs_once;
  });
  return loop != end ? *loop : nullptr;
}

FlatSet<std::string_view> possible_nones(const SourceFile& file, const Node& root) {
  FlatSet<std::string_view> found;
  const auto is_none = [](const Node& node) { return node.is(Syntax::None); };
  const auto add = [&](const Node& targets) {
    for (const Node& target : targets.is(Syntax::Tuple) ? targets.children() : std::span(&targets, 1))
      found.insert(target.final_name() != Symbol::Empty ? spelling(target.name()) : target.range.in(file.text));
  };
  walk(root, [&](const Node& node) {
    if (node.is(Syntax::Compare) && is_none(ast::Compare(node).right())) add(ast::Compare(node).left());
    if (node.is(Syntax::Parameter) && (has_node(node, {0, UINT32_MAX}, is_none) || has_name(node, "Optional"_sym)))
      found.insert(spelling(node.name()));
    if (!ast::is_plain_assignment(node)) return true;
    const Node& value = ast::Assignment(node).value();
    const bool lists_values = value.is(Syntax::Tuple) || is_choice(value);
    if (is_none(value) || (lists_values && std::ranges::any_of(value.children(), is_none)))
      std::ranges::for_each(ast::Assignment(node).targets(), add);
    return true;
  });
  return found;
}

const Node& root_of(const Node& expression) {
  const Node* root = &expression;
  while (root->is(Syntax::Attribute) || root->is(Syntax::Subscript))
    root = root->is(Syntax::Attribute) ? &ast::Attribute(*root).object() : &ast::Subscript(*root).object();
  return *root;
}

}  // namespace torchvet
