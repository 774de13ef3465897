#pragma once

#include <string_view>

#include "grammar/ast.h"

namespace torchvet {

/// Parses UTF-8 source for Python 3.8 to 3.14. Broken statements go into `problems`, and the rest is kept.
/// The tree points into `source`.
Tree parse_python(std::string_view source);

}  // namespace torchvet
