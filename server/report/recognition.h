#pragma once

#include <string_view>

namespace torchvet {

/// Whether the text begins as something that `-o` writes does, in any format. Some of those are empty when clean.
bool looks_like_report(std::string_view text);

}  // namespace torchvet
