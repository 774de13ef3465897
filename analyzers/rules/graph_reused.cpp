#include "analyzers/fixes/carried_state.h"
#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

/// Whether the file has other code that sets or detaches the same attribute, as a `reset` method does.
bool is_reset_elsewhere(const Site& carried) {
  const Node* target = carried.node->size > 0 ? &(*carried.node)[0] : carried.node;
  while (target->size > 0 && !(target->is(Syntax::Attribute) && (*target)[0].is(Syntax::Name))) target = &(*target)[0];
  if (!target->is(Syntax::Attribute)) return true;
  const auto is_same = [&](const Node& node) { return node.is(Syntax::Attribute) && node.name() == target->name(); };
  bool found = false;
  walk(carried.file->outline().tree.root(), [&](const Node& node) {
    if (node.is(Syntax::Function) && (node.name() == "__init__"_sym || node.range.contains(carried.node->range)))
      return false;
    if (node.is(Syntax::Assign) || node.is(Syntax::Delete))
      found |= is_same(node[0]) || (node[0].is(Syntax::Tuple) && std::ranges::any_of(node[0].children(), is_same));
    if (node.is(Syntax::Attribute) && is_one_of(spelling(node.name()), "detach_ clear")) found |= is_same(node[0]);
    return !found;
  });
  return found;
}

void found_freed(const GraphNode& node, const Carried& state, const Backward& backward, Checker& checker) {
  const Site* carried = state.site;
  const Site* saved_at = node.saved.empty() ? nullptr : node.saved.front().site;
  if (!backward.assumed) {
    const bool in_loop = node.freed_by->key == backward.site->key;
    // With `retain_graph` this would run, and silently leave that gradient out of the training.
    const bool needs_graph = node.freed_by_grad && backward.of_gradient && !in_loop;
    checker.report({
        .site = backward.site,
        .message = "this backward runs through a graph that an earlier backward has freed",
        .label = "raises \"Trying to backward through the graph a second time\"",
        .notes = {{saved_at, "this op is part of both graphs"},
                  {in_loop ? nullptr : node.freed_by, "its saved tensors are freed here"},
                  {carried, "a result is kept here, with its graph"}},
        .help = needs_graph
                    ? "the loss depends on the gradient from `autograd.grad`, so give that call `create_graph=True`; "
                      "if the gradient is meant as a constant, `.detach()` it and pass `retain_graph=True`"
                    : "`.detach()` what is carried over, or compute it again; to share a graph on purpose, give the "
                      "earlier "
                      "backward `retain_graph=True`",
        .fix =
            [state, needs_graph, &node, &site = user_site(*backward.site)](const Journal& journal) {
              return Proposal{needs_graph ? create_graph(*node.freed_by, site) : detach_state(journal, state, site)};
            },
    });
  } else if (carried != nullptr && !is_reset_elsewhere(user_site(*carried))) {
    checker.report({
        .site = carried,
        .message = "this keeps a tensor with its graph for the next step, whose backward fails when this is trained",
        .label = "the first backward frees this graph, and the second needs it",
        .notes = {{saved_at, "this op is part of both graphs"}},
        .help = "keep a `.detach()` of it, or compute it in every step",
        .fix =
            [state](const Journal& journal) { return Proposal{detach_state(journal, state, user_site(*state.site))}; },
    });
  }
}

}  // namespace

const Rule kGraphReused{.code = "TV106",
                        .name = "graph-reused",
                        .triggers = Effect::Writes | Effect::ForwardKeepsState,
                        .precedence = 3,
                        .blames_caller = true,
                        .needs_gradient = true,
                        .found_freed = found_freed};

}  // namespace torchvet
