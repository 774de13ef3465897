#pragma once

#include <optional>
#include <string>
#include <vector>

namespace torchvet {

/// Rule codes, their prefixes such as `TV3`, rule names, or `ALL`.
using Selectors = std::vector<std::string>;

bool fits_a_rule(const std::string& selector);
/// Throws a UsageError that names a selector which fits no rule, and `where` it was given.
void validate(const Selectors& selectors, const std::string& where);

/// How specific the closest selector that fits `code` is, or -1.
int specificity(const Selectors& selectors, std::string_view code);

/// One source of `select` and `ignore`: the settings, or the command line.
struct Selection {
  std::optional<Selectors> select;
  Selectors ignore;

  /// As in ruff, `select` replaces what came before, and the more specific selector wins.
  [[nodiscard]] bool enables(std::string_view code, bool before) const;
};

}  // namespace torchvet
