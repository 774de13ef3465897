// A marimo notebook is a Python file with a function for each cell. marimo runs their bodies in one namespace, each
// after the cells that return the names which it takes.
#pragma once

#include "grammar/notebook_tree.h"

namespace torchvet {

/// False only if the source cannot be one.
inline bool may_be_marimo(std::string_view source) { return mentions(source, {"marimo"}); }

/// Makes the file's tree a notebook's, with the body of each cell in place of its function.
/// Gives nothing, and changes nothing, if the file has no such cell.
std::optional<NotebookLayout> open_marimo_cells(Tree& tree);

}  // namespace torchvet
