#include "analyzers/fixes/imports.h"

#include "analyzers/fixes/editor.h"
#include "analyzers/program/notebook.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

bool must_come_first(const Node& statement) {
  return is_docstring(statement) || (statement.is(Syntax::ImportFrom) && statement.name() == "__future__"_sym);
}

const Node* first_free(std::span<const Node> statements) {
  const auto found = std::ranges::find_if_not(statements, must_come_first);
  return found == statements.end() ? nullptr : &*found;
}

/// The end of the last command before `use` that may install a package, or 0.
std::uint32_t end_of_installs(const SourceFile& file, const Notebook& notebook, std::uint32_t use) {
  std::uint32_t end = 0;
  for (const auto& [range, kind] : notebook.commands()) {
    const bool is_python = kind == Command::Kind::Python || kind == Command::Kind::Timed;
    if (range.end <= use && !is_python && mentions(range.in(file.text), {"install", "pip", "uv ", "conda", "mamba"}))
      end = range.end;
  }
  return end;
}

/// The first import after the installs that runs before `use`. Failing that, the first statement of its own cell that
/// is after them.
const Node* place_in_notebook(const SourceFile& file, const Notebook& notebook, std::uint32_t use) {
  const NotebookCell* own = notebook.cell_at(use);
  if (own == nullptr) return nullptr;
  const std::uint32_t installed = end_of_installs(file, notebook, use);
  const Node* in_own_cell = nullptr;
  for (const NotebookCell& cell : std::span(notebook.cells.data(), own + 1)) {
    if (&cell != own && (cell.module != own->module || cell.is_timed)) continue;
    for (const Node& statement : cell.statements) {
      const bool is_last = &cell == own && statement.range.end >= use;
      const bool is_command = notebook.command_at(statement.range.begin) != nullptr;
      if (!is_last && (statement.range.begin < installed || is_command || must_come_first(statement))) continue;
      if (ast::is_import(statement)) return &statement;
      if (&cell == own && in_own_cell == nullptr) in_own_cell = &statement;
      if (is_last) break;
    }
  }
  return in_own_cell;
}

/// Only one cell of marimo may bind a name, so all fixes take the same place: the first import in the setup block or
/// in a cell. The cells do not see the file's other imports.
const Node* place_in_marimo(const Notebook& notebook) {
  for (const NotebookCell& cell : notebook.cells) {
    const Node& code = notebook.body[cell.position];
    if (!code.is(Syntax::Block) && !code.is(Syntax::With)) continue;
    for (const Node& statement : (code.is(Syntax::With) ? ast::With(code).body() : code).children()) {
      if (ast::is_import(statement) && !must_come_first(statement)) return &statement;
    }
  }
  return nullptr;
}

const Node* place_for(const SourceFile& file, std::uint32_t use) {
  const Notebook* notebook = file.outline().notebook.get();
  if (notebook == nullptr) return first_free(file.outline().tree.root().children());
  return notebook->is_marimo() ? place_in_marimo(*notebook) : place_in_notebook(file, *notebook, use);
}

Edit import_before(std::string_view text, const Node& statement, const std::string& code) {
  const ast::Nodes decorators = ast::is_definition(statement) ? ast::decorators_of(statement) : ast::Nodes{};
  const auto begin = static_cast<std::uint32_t>(decorators.empty() ? statement.range.begin
                                                                   : text.rfind('@', decorators.front().range.begin));
  const std::uint32_t row = line_start(text, begin);
  const std::string_view margin = Range{row, begin}.in(text);
  // Another statement or a magic may come first on the row. Indentation and a prompt are copied.
  const bool shares_row = margin.find_first_not_of(" \t\f", prompt_length(margin)) != std::string_view::npos;
  if (shares_row && !ast::has_block(statement)) return {{begin, begin}, code + "; "};
  return {{row, row}, std::string(margin).append(code).append(newline_at(text, begin))};
}

}  // namespace

std::optional<Edit> import_of(const SourceFile& file, Symbol package, std::uint32_t use) {
  const Outline& outline = file.outline();
  const Node* place = place_for(file, use);
  // A `capturable` mark may stand on the row above its function.
  if (place == nullptr || outline.capturable.contains(place) || outline.globals_at(*place).find(package) != nullptr)
    return std::nullopt;
  return import_before(file.text, *place, "import " + std::string(spelling(package)));
}

}  // namespace torchvet
