#include "analyzers/fixes/carried_state.h"

#include "analyzers/fixes/cloning.h"

namespace torchvet {
namespace {

using Entry = Journal::Entry;

/// Whether code outside the function reads the attribute, and so may build this step's loss from it.
bool is_read_elsewhere(const Journal& journal, const Surroundings& code, Symbol attribute) {
  const auto reads_it = [&](const SourceFile& file, const Node& node) {
    return node.is(Syntax::Attribute) && node.name() == attribute &&
           (&file != &code.file || !code.body->range.contains(node.range)) &&
           Surroundings(file, node).statement->range.begin != node.range.begin;
  };
  const auto is_read = [&](const Entry* stored) {
    return std::ranges::any_of(journal.of(*stored->tensor()->storage),
                               [&](const Entry* entry) { return reads_it(*entry->frame->file, *entry->node); });
  };
  return std::ranges::any_of(journal.at(code.statement->last()), is_read) ||
         !find_all(code.file.outline().tree.root(), [&](const Node& node) {
            return reads_it(code.file, node);
          }).empty();
}

}  // namespace

MaybeFix detach_state(const Journal& journal, const Carried& state, const Site& finding) {
  if (!state.can_detach || state.site->file != finding.file) return std::nullopt;
  const Surroundings code(*state.site);
  const Node& store = *state.site->node;
  if (!store.is(Syntax::Assign) || store.size != 2 || code.function == nullptr ||
      !seems_always_tensor(journal, code.file, store[1]))
    return std::nullopt;
  const auto is_state = [&](const Node& node) { return node.is(Syntax::Attribute) && node.name() == store[0].name(); };
  const auto values = journal.family_of(code).assignments(store[0].name());
  // The read would also detach what other code puts there, such as an encoder's result.
  const auto has_no_graph = [&](const Node* value) {
    const auto is_plain = [](const Entry* entry) {
      return entry->tensor() != nullptr && !entry->tensor()->requires_grad();
    };
    const bool is_made_anew = value->is(Syntax::Call) && has_word((*value)[0].final_name(), "zeros ones detach");
    return value == &store[1] || is_made_anew ||
           (!journal.at(*value).empty() && std::ranges::all_of(journal.at(*value), is_plain));
  };
  // A first state that is learned gets its gradient through the same read.
  const auto is_only_carried = [&](const Entry* read) {
    const Tensor* tensor = read->tensor();
    const GraphNode* node = tensor != nullptr ? tensor->owner().node : nullptr;
    return tensor != nullptr &&
           (!tensor->requires_grad() || (node != nullptr && node->kept_at != nullptr && node->kept_at->node == &store));
  };
  const auto reads = find_all(store[1], is_state);
  Editor editor(code.file);
  if (!code.is_mentioned_later(store[0]) && !is_read_elsewhere(journal, code, store[0].name())) {
    editor.append(store[1], ".detach()");
  } else if (std::ranges::all_of(values, has_no_graph)) {
    for (const Node* read : reads) {
      if (!std::ranges::all_of(journal.at(*read), is_only_carried)) return std::nullopt;
      editor.append(*read, ".detach()");
    }
  }
  return std::move(editor).finish(
      Safety::Unsafe, "Detach `" + code.text(store[0]) + "` between steps; no gradient then flows into earlier steps");
}

MaybeFix create_graph(const Site& call, const Site& finding) {
  const Node& node = *call.node;
  if (call.file != finding.file || call.file->language != Language::Python || !node.is(Syntax::Call) ||
      node[0].final_name() != "grad"_sym)
    return std::nullopt;
  const auto is_unpacked = [](const Node& part) { return part.is(Syntax::Starred) || part.is(Syntax::DoubleStarred); };
  const bool says_so =
      keyword_of(node, "create_graph"_sym) != nullptr || keyword_of(node, "retain_graph"_sym) != nullptr;
  if (says_so || std::ranges::any_of(node.children(), is_unpacked) || (node.size > 4 && !node[4].is(Syntax::Keyword)))
    return std::nullopt;
  Editor editor(*call.file);
  editor.add_argument(node, "create_graph=True");
  return std::move(editor).finish(Safety::Unsafe,
                                  "Pass `create_graph=True` to `grad`; the loss then trains through that gradient too");
}

}  // namespace torchvet
