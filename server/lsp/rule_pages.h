#pragma once

#include <optional>
#include <string>

#include "analyzers/rules/rule.h"

namespace torchvet::lsp {

/// A file with the rule's page, for a diagnostic to link to. The pages are in the executable, so it is written to the
/// user's cache folder when it is first needed. Nothing if it cannot be.
std::optional<std::string> rule_page_file(const Rule& rule);

}  // namespace torchvet::lsp
