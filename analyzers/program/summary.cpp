#include "analyzers/program/summary.h"

#include <algorithm>

namespace torchvet {

Names Names::of(const std::vector<std::string_view>& names) {
  std::vector<std::size_t> hashes;
  std::ranges::transform(names, std::back_inserter(hashes), std::hash<std::string_view>{});
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  return {std::move(hashes)};
}

bool Names::has(std::string_view name) const {
  return std::ranges::binary_search(hashes, std::hash<std::string_view>{}(name));
}

Names imports_if_script(const SourceFile& file) {
  if (!mentions(file.text, {"backward(", "cuda.graph(", "capture_begin", "make_graphed_callables", "reduce-overhead",
                            "max-autotune"}))
    return {};
  std::string lines;
  bool is_open = false;
  bool is_joined = false;
  for (const std::string_view line : split(file.text, '\n')) {
    if (!is_open && !is_joined && !mentions(line, {"import ", "import(", "#include"})) continue;
    lines.append(line).append(" ");
    const std::string_view code = cut(line, '#').first;
    is_open = (is_open || mentions(code, {"import (", "import("})) && !mentions(code, {")"});
    is_joined = code.ends_with('\\') || code.ends_with("\\\r");
  }
  std::ranges::replace_if(lines, [](char c) { return !is_word_byte(c); }, ' ');
  return Names::of(split(lines, ' '));
}

Summary summarise(const SourceFile& file) {
  Summary summary{file.digest(), imports_if_script(file)};
  if (!file.is_parsed() || file.language != Language::Python) return summary;
  const Scope& globals = file.outline().globals();
  std::vector<std::string_view> names;
  for (const auto& [name, bindings] : globals.bindings) names.push_back(spelling(name));
  Summary::Exports& exports = summary.exports.emplace(Summary::Exports{Names::of(names)});
  for (const Node* star : globals.star_imports) exports.stars.emplace_back(spelling(star->name()));
  return summary;
}

}  // namespace torchvet
