// JSON as Python's `json` module reads and writes it.
#pragma once

#include "grammar/text.h"

namespace torchvet {

/// The same bytes at the same offsets, but for what only Python accepts. NaN, an infinity and a number beyond a double
/// become an empty object, and a lone surrogate becomes U+FFFD.
std::string as_strict_json(std::string_view json);

/// The edits to `json` that make these sorted edits to a text in it. `value` is where the text is stored, as a string
/// or as a list of its lines that is not empty. The escapes and the spacing outside the edits stay as they are.
std::vector<Edit> edit_json_text(std::string_view json, Range value, const std::vector<Edit>& edits);

}  // namespace torchvet
