// Reads any bytes as a notebook, parses it, and edits its last cell.
#include "grammar/notebook.h"

#include "analyzers/program/notebook.h"
#include "tests/fuzz/fuzz.h"

namespace torchvet::testing {

void try_input(const std::string& bytes) {
  const Decoded before = decode_notebook(bytes);
  if (before.cells.empty()) return;
  const SourceFile file("n.ipynb", before, SourceFile::Role::Project);
  const Outline& outline = file.outline();
  for (const NotebookCell& cell : outline.notebook->cells) {
    for (const Node& statement : cell.statements) require(cell.range.contains(statement.range));
    require(outline.notebook->import_order(cell.module).back() == cell.module);
  }
  for (const Problem& problem : outline.tree.problems) require(problem.range.end <= file.text.size());
  trim_parser_cache();

  const std::uint32_t begin = before.cells.back().begin;
  const auto edits = edit_notebook(bytes, {{{begin, begin}, "\n"}});
  if (!edits) return;
  const Decoded after = decode_notebook(apply_edits(bytes, *edits));
  require(after.text == std::string(before.text).insert(begin, "\n"));
}

}  // namespace torchvet::testing
