#include "analyzers/program/summary.h"

#include <algorithm>

namespace torchvet {
namespace {

std::size_t hash_of(Symbol name) { return std::hash<std::string_view>{}(spelling(name)); }

}  // namespace

bool Summary::Exports::binds(Symbol name) const { return std::ranges::binary_search(names, hash_of(name)); }

bool may_train(const SourceFile& file) {
  return mentions(file.text, {"backward(", "cuda.graph(", "capture_begin", "make_graphed_callables", "reduce-overhead",
                              "max-autotune"});
}

Summary summarise(const SourceFile& file) {
  if (!file.is_parsed() || file.language != Language::Python) return {file.digest(), may_train(file)};
  const Scope& globals = file.outline().globals();
  Summary::Exports exports;
  for (const auto& [name, bindings] : globals.bindings) exports.names.push_back(hash_of(name));
  std::ranges::sort(exports.names);
  for (const Node* star : globals.star_imports) exports.stars.emplace_back(spelling(star->name()));
  return {file.digest(), may_train(file), std::move(exports)};
}

}  // namespace torchvet
