#include "analyzers/rules/registry.h"

#include "analyzers/embedded.h"

namespace torchvet {

/// The workspace finds these, since the analysis knows nothing of suppressions.
const Rule kUnusedSuppression{.code = "TV002", .name = "unused-suppression"};

std::span<const Rule* const> all_rules() {
  static constexpr std::array kRules{
#define RULE(name) &(name),  // NOLINT(*-macro-*)
#include "analyzers/rules/registry.inc"
#undef RULE
  };
  return kRules;
}

Effect all_triggers() {
  Effect all = Effect::Nothing;
  for (const Rule* rule : all_rules()) all |= rule->triggers;
  return all;
}

const Rule* find_rule(std::string_view code) {
  const auto found =
      std::ranges::find_if(all_rules(), [&](const Rule* rule) { return rule->code == code || rule->name == code; });
  return found == all_rules().end() ? nullptr : *found;
}

std::string_view rule_page(const Rule& rule) {
  const auto pages = embedded_rule_pages();
  const auto found = std::ranges::find(pages, rule.code, &EmbeddedFile::name);
  return found == pages.end() ? "" : found->text;
}

}  // namespace torchvet
