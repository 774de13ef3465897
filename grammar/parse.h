#pragma once

#include <string_view>

#include "grammar/ast.h"

namespace torchvet {

/// Parses UTF-8 source for Python 3.8 to 3.14. Broken statements go into `problems`, and the rest is kept.
/// The tree points into `source`.
Tree parse_python(std::string_view source);

/// Keeps a process that parses edit after edit from growing. No other thread may be parsing.
void trim_parser_cache();

/// Parses C++ or CUDA source, without preprocessing it. What cannot be read is left out, and is a problem only if
/// that loses a capture.
Tree parse_cpp(std::string_view source);
/// The paths that the `#include` lines name. Far cheaper than parsing.
std::vector<std::string_view> included_headers(std::string_view source);

/// By the file's extension. Anything that is not C++ is taken for Python.
Language language_of(std::string_view path);

}  // namespace torchvet
