// Jupyter notebooks, format 4, as one Python text.
#pragma once

#include "grammar/text.h"

namespace torchvet {

bool is_notebook(std::string_view path);

/// The code cells in order, each with a line ending after it. What is IPython's and not Python's is blanked out, so
/// that all else keeps its offset within its cell. A notebook in another language is empty.
Decoded decode_notebook(std::string_view bytes);

/// The edits to a notebook's bytes that make these sorted edits to its text. They touch nothing but the sources of
/// the cells that change. Nothing if an edit is not within one cell.
std::optional<std::vector<Edit>> edit_notebook(std::string_view bytes, const std::vector<Edit>& edits);

}  // namespace torchvet
