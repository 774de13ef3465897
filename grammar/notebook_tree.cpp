#include "grammar/notebook_tree.h"

#include "grammar/cell_magics.h"
#include "grammar/limits.h"
#include "grammar/parse.h"
#include "grammar/scanner.h"

namespace torchvet {
namespace {

/// Other languages have lines that Python can parse too, but seldom most of them, and a call among them.
bool is_mostly_python(const Tree& tree) {
  const auto parsed = std::ranges::count_if(
      tree.nodes, [](const Node& node) { return is_statement(node) && !node.is(Syntax::Broken); });
  const bool calls = std::ranges::count(tree.nodes, Syntax::Call, &Node::kind) > 0;
  return tree.problems.empty() || (calls && static_cast<std::size_t>(parsed) > tree.problems.size());
}

bool holds_python(CellMagics::Body body, std::string_view code) {
  switch (body) {
    case CellMagics::Body::Python: return true;
    case CellMagics::Body::Unknown: return is_mostly_python(parse_python(code));
    case CellMagics::Body::SeldomPython: return parse_python(code).problems.empty();
    default: return false;
  }
}

std::size_t module_for(const CellMagics& magics, std::vector<std::string>& files) {
  if (!magics.is_program) return 0;
  const auto written = std::find(files.rbegin(), files.rend() - 1, magics.file);
  if (magics.appends && written != files.rend() - 1) return static_cast<std::size_t>(files.rend() - written) - 1;
  files.push_back(magics.file);
  return files.size() - 1;
}

}  // namespace

Tree parse_notebook(std::string_view text, std::span<const Cell> cells, NotebookLayout& layout) {
  std::string python;
  std::vector<Range> ranges;
  std::optional<Problem> too_many;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const Range range{cells[index].begin,
                      index + 1 < cells.size() ? cells[index + 1].begin : static_cast<std::uint32_t>(text.size())};
    std::string code(range.in(text));
    const CellMagics magics = take_cell_magics(code, cells[index].is_python);
    std::vector<Command> commands = take_commands(code);
    bool is_python = holds_python(magics.body, code);
    if (is_python && magics.is_program && layout.files.size() > parse_limits::kNotebookPrograms) {
      is_python = false;
      if (!too_many)
        too_many = {{range.begin, range.begin},
                    "more than 250 cells are programs of their own; this one and the later ones are not checked"};
    }
    if (!is_python) {
      blank(code, 0, code.size());
      commands = {{{0, range.end - range.begin - 1}, Command::Kind::Shell}};
    }
    for (const auto& [place, kind] : commands)
      layout.commands.push_back({{range.begin + place.begin, range.begin + place.end}, kind});
    layout.cells.push_back({index, range, is_python ? module_for(magics, layout.files) : 0, magics.is_timed});
    ranges.push_back(range);
    python += code;
  }
  layout.python = std::make_shared<const std::string>(std::move(python));
  Tree tree = parse_cells(*layout.python, ranges);
  if (too_many) tree.problems.push_back(std::move(*too_many));
  enclose_cells(tree);
  return tree;
}

std::vector<Cell> databricks_cells(std::string_view text) {
  if (!text.starts_with("# Databricks notebook source")) return {};
  constexpr std::string_view kSeparator = "\n# COMMAND ----------";
  const std::array whole{Range{0, static_cast<std::uint32_t>(text.size())}};
  const std::vector<StringPiece> strings = scan(text, whole).pieces;
  auto string = strings.begin();
  std::vector<Cell> cells{{0, 1}};
  for (auto at = text.find(kSeparator); at != std::string_view::npos; at = text.find(kSeparator, at + 1)) {
    while (string != strings.end() && string->range.end <= at) ++string;
    const bool is_in_string = string != strings.end() && string->range.begin <= at;
    if (!is_in_string) cells.push_back({static_cast<std::uint32_t>(at + 1), cells.back().number + 1});
  }
  return cells;
}

void enclose_cells(Tree& tree) {
  tree.nodes.push_back({.kind = Syntax::Block, .range = tree.root().range, .distance = 1, .size = 1});
}

}  // namespace torchvet
