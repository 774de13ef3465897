#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "grammar/text.h"

namespace torchvet {

/// C++ source as tree-sitter reads it best.
struct CppSource {
  std::string text;  ///< At the same offsets, without comments and the macros and defaults that it misreads.
  std::vector<Range> directives;
};

CppSource prepare_cpp(std::string_view source);

}  // namespace torchvet
