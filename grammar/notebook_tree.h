// The syntax of a notebook. Its tree's root has one child, a Block, whose children are the cells. Each of those is a
// Block of statements, or a statement that stands alone.
#pragma once

#include <memory>

#include "grammar/ast.h"
#include "grammar/ipython.h"

namespace torchvet {

/// How a notebook's cells run, which its tree does not show.
struct NotebookLayout {
  struct Entry {
    std::size_t position = 0;  ///< Among the cells in the tree.
    Range range;               ///< All its text.
    std::size_t module = 0;
    bool is_timed = false;  ///< `%%timeit` runs it as a function, so the names that it binds are its own.
  };

  std::vector<Entry> cells;  ///< In the order in which they run.
  /// For each module, the file that `%%writefile` saves it in, if any. The first is the kernel's own namespace.
  std::vector<std::string> files{""};
  std::vector<Command> commands;
  bool is_marimo = false;
  std::shared_ptr<const std::string> python;  ///< The text that was parsed, which the tree points into.
};

/// The cells of a notebook that Databricks has saved as a `.py` file. None for any other text.
std::vector<Cell> databricks_cells(std::string_view text);

/// Parses the text that `decode_notebook` gives, or that of a file with such cells.
Tree parse_notebook(std::string_view text, std::span<const Cell> cells, NotebookLayout& layout);

/// Like `parse_python`, with a Block under the root for each of the cells. An error in one never reaches the next.
Tree parse_cells(std::string_view source, std::span<const Range> cells);

/// Puts a new root above a root whose children are cells.
void enclose_cells(Tree& tree);

}  // namespace torchvet
