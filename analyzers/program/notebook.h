#pragma once

#include "analyzers/program/source_file.h"
#include "grammar/notebook_tree.h"

namespace torchvet {

struct NotebookCell : NotebookLayout::Entry {
  std::span<const Node> statements;
};

/// The cells of a notebook, and the modules that they make up. Module 0 is the kernel's namespace, and each cell that
/// another process runs, as with `%%writefile train.py`, begins one more.
class Notebook {
 public:
  /// A name that an import takes from one of the notebook's own modules.
  struct WrittenImport {
    Symbol name;
    std::size_t source;
    Symbol member;  ///< Empty for the module itself.
  };

  Notebook(const Tree& tree, NotebookLayout layout);

  [[nodiscard]] bool is_marimo() const { return layout_.is_marimo; }
  [[nodiscard]] std::size_t modules() const { return globals_.size(); }
  [[nodiscard]] const Scope& globals(std::size_t module) const { return *globals_[module]; }
  /// Null between the cells of a marimo notebook.
  [[nodiscard]] const NotebookCell* cell_at(std::uint32_t offset) const;
  [[nodiscard]] std::size_t module_at(std::uint32_t offset) const;

  [[nodiscard]] const std::vector<WrittenImport>& written_imports(std::size_t module) const { return imports_[module]; }
  /// The module and those that it imports, each after all that it imports itself.
  [[nodiscard]] std::vector<std::size_t> import_order(std::size_t module) const;

  /// In the order of the text.
  [[nodiscard]] std::span<const Command> commands() const { return layout_.commands; }
  /// The innermost that holds the offset, or ends there. Null if there is none.
  [[nodiscard]] const Command* command_at(std::uint32_t offset) const;
  /// Whether a comment at the end of this row changes nothing. Most magics would take it for an argument.
  [[nodiscard]] bool takes_comment(std::uint32_t offset) const;
  /// Whether a top-level statement at `offset` may give a global a new value. marimo lets only one cell bind a name,
  /// and under `timeit` the name would become a local.
  [[nodiscard]] bool can_rebind(Symbol name, std::uint32_t offset) const;
  /// Whether the same cells run in the same order and modules.
  [[nodiscard]] bool runs_like(const Notebook& other) const;

  const Node& body;                 ///< The Block of all the cells.
  std::vector<NotebookCell> cells;  ///< In the order in which they run.

 private:
  [[nodiscard]] std::optional<std::size_t> module_named(std::string_view dotted, const Node& import) const;
  [[nodiscard]] std::vector<WrittenImport> find_written_imports(const Scope& importer) const;

  NotebookLayout layout_;
  std::vector<const NotebookCell*> in_text_order_;
  std::vector<std::unique_ptr<const Scope>> globals_;
  std::vector<std::uint32_t> module_begins_;
  std::vector<std::vector<WrittenImport>> imports_;
};

/// Those of a plain file, or of all the cells of a notebook, in the order in which they run.
std::vector<const Node*> top_level_statements(const Outline& outline);

}  // namespace torchvet
