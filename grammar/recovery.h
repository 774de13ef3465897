#pragma once

#include <string_view>

#include "grammar/prescan.h"

namespace torchvet {

/// Parses each statement alone, and marks those that fail. tree-sitter's own recovery blames whole functions.
void find_broken_lines(Prescan& scan);

/// Replaces each broken line in the clean text with a placeholder that parses and keeps the blocks as they were.
void mask_broken_lines(std::string_view source, Prescan& scan);

/// Reports the indentation that Python rejects and tree-sitter accepts.
void check_indentation(Prescan& scan);

/// Blanks the lines that are nested past the limit.
void cut_deep_blocks(Prescan& scan);

}  // namespace torchvet
