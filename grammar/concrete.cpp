#include "grammar/concrete.h"

#include <tree_sitter/api.h>

#include <memory>
#include <unordered_map>

#include "grammar/limits.h"

extern "C" const TSLanguage* tree_sitter_python();

namespace torchvet {
namespace {

using OwnedTree = std::unique_ptr<TSTree, decltype(&ts_tree_delete)>;

OwnedTree run_parser(std::string_view text) {
  thread_local const std::unique_ptr<TSParser, decltype(&ts_parser_delete)> parser(ts_parser_new(), ts_parser_delete);
  ts_parser_set_language(parser.get(), tree_sitter_python());
  return {ts_parser_parse_string(parser.get(), nullptr, text.data(), static_cast<std::uint32_t>(text.size())),
          ts_tree_delete};
}

std::vector<Production> productions_by_symbol() {
#define TORCHVET_ENTRY(name) {#name, Production::name},
  const std::unordered_map<std::string_view, Production> by_name{{"true", Production::True},
                                                                 {"false", Production::False},
                                                                 {"float", Production::Float},
                                                                 TORCHVET_PRODUCTIONS(TORCHVET_ENTRY)};
#undef TORCHVET_ENTRY
  const TSLanguage* language = tree_sitter_python();
  std::vector<Production> table(ts_language_symbol_count(language), Production::Token);
  for (std::size_t index = 0; index < table.size(); ++index) {
    const auto symbol = static_cast<TSSymbol>(index);
    if (ts_language_symbol_type(language, symbol) != TSSymbolTypeRegular) continue;
    const auto found = by_name.find(ts_language_symbol_name(language, symbol));
    table[index] = found == by_name.end() ? Production::Other : found->second;
  }
  return table;
}

Concrete copy_node(TSNode node) {
  static const std::vector<Production> productions = productions_by_symbol();
  const TSSymbol symbol = ts_node_symbol(node);
  return {symbol < productions.size() ? productions[symbol] : Production::Error,
          {ts_node_start_byte(node), ts_node_end_byte(node)}};
}

}  // namespace

const Concrete& Concrete::operator[](std::size_t index) const {
  static constexpr Concrete kMissing{Production::Error, {}};
  for (const Concrete& child : named()) {
    if (index-- == 0) return child;
  }
  return kMissing;
}

std::size_t Concrete::count() const {
  std::size_t total = 0;
  for ([[maybe_unused]] const Concrete& child : named()) ++total;
  return total;
}

bool parses(std::string_view text) { return !ts_node_has_error(ts_tree_root_node(run_parser(text).get())); }

ConcreteTree parse_concrete(std::string_view text) {
  const OwnedTree tree = run_parser(text);
  const TSNode root = ts_tree_root_node(tree.get());
  const bool has_errors = ts_node_has_error(root);
  ConcreteTree result;
  result.nodes.reserve(ts_node_descendant_count(root));
  std::vector<std::size_t> open;
  TSTreeCursor cursor = ts_tree_cursor_new(root);
  do {
    const TSNode node = ts_tree_cursor_current_node(&cursor);
    Concrete& copy = result.nodes.emplace_back(copy_node(node));
    if (has_errors && (copy.is(Production::Error) || ts_node_is_missing(node))) result.errors.push_back(copy.range);
    if (open.size() >= parse_limits::kTreeDepth) {
      copy.kind = Production::Error;
      result.too_deep.push_back(copy.range);
    } else if (ts_tree_cursor_goto_first_child(&cursor)) {
      open.push_back(result.nodes.size() - 1);
      continue;
    }
    while (!open.empty() && !ts_tree_cursor_goto_next_sibling(&cursor)) {
      ts_tree_cursor_goto_parent(&cursor);
      result.nodes[open.back()].extent = static_cast<std::uint32_t>(result.nodes.size() - open.back());
      open.pop_back();
    }
  } while (!open.empty());
  ts_tree_cursor_delete(&cursor);
  return result;
}

}  // namespace torchvet
