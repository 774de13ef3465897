// Jupyter notebooks, format 4, as one text.
#pragma once

#include "grammar/text.h"

namespace torchvet {

bool is_notebook(std::string_view path);
/// For the language of a kernel or a cell, as in `Python 3`, `ipython3`, `xpython` or `pyspark`.
bool names_python(std::string_view language);

/// The sources of the code cells as they stand, in order, each with a line ending after it.
Decoded decode_notebook(std::string_view bytes);

/// The edits to a notebook's bytes that make these sorted edits to its text. They leave all other bytes as they
/// are. Nothing if an edit is not within one cell.
std::optional<std::vector<Edit>> edit_notebook(std::string_view bytes, const std::vector<Edit>& edits);

}  // namespace torchvet
