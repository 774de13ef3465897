#include "server/workspace/selection.h"

#include "analyzers/rules/rule.h"
#include "server/workspace/usage_error.h"

namespace torchvet {

int specificity(const Selectors& selectors, std::string_view code) {
  int best = -1;
  for (const std::string& selector : selectors) {
    if (selector == "ALL") best = std::max(best, 0);
    if (selector.starts_with("TV") && code.starts_with(selector))
      best = std::max(best, static_cast<int>(selector.size()));
    if (selector == find_rule(code)->name) best = std::max(best, static_cast<int>(code.size()));
  }
  return best;
}

bool fits_a_rule(const std::string& selector) {
  return std::ranges::any_of(all_rules(), [&](const Rule* rule) { return specificity({selector}, rule->code) >= 0; });
}

void validate(const Selectors& selectors, const std::string& where) {
  for (const std::string& selector : selectors) {
    if (fits_a_rule(selector)) continue;
    throw UsageError(std::string("unknown rule `")
                         .append(selector)
                         .append("` in ")
                         .append(where)
                         .append("; `torchvet rule` lists the rules"));
  }
}

bool Selection::enables(std::string_view code, bool before) const {
  if (!select) return before && specificity(ignore, code) < 0;
  return specificity(*select, code) > specificity(ignore, code);
}

}  // namespace torchvet
