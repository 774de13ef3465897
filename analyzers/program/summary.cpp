#include "analyzers/program/summary.h"

#include <algorithm>

namespace torchvet {
namespace {

std::size_t hash_of(Symbol name) { return std::hash<std::string_view>{}(spelling(name)); }

}  // namespace

bool Summary::Exports::binds(Symbol name) const { return std::ranges::binary_search(names, hash_of(name)); }

Summary summarise(const SourceFile& file) {
  if (!file.is_parsed() || file.language != Language::Python) return {file.digest()};
  const Scope& globals = file.outline().globals();
  Summary::Exports exports;
  for (const auto& [name, bindings] : globals.bindings) exports.names.push_back(hash_of(name));
  std::ranges::sort(exports.names);
  for (const Node* star : globals.star_imports) exports.stars.emplace_back(spelling(star->name()));
  return {file.digest(), std::move(exports)};
}

}  // namespace torchvet
