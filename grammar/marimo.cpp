#include "grammar/marimo.h"

#include <set>

#include "grammar/flat_map.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

/// The names that the top level binds to a `marimo.App(...)`.
FlatSet<Symbol> find_apps(const Node& root) {
  FlatSet<Symbol> packages;
  FlatSet<Symbol> classes;
  FlatSet<Symbol> apps;
  for (const Node& statement : root.children()) {
    const bool is_from = statement.is(Syntax::ImportFrom) && statement.name() == "marimo"_sym;
    if (is_from || statement.is(Syntax::Import)) {
      for (const Node& alias : statement.children()) {
        const Node& new_name = ast::Alias(alias).new_name();
        if (alias.name() == (is_from ? "App"_sym : "marimo"_sym))
          (is_from ? classes : packages).insert(new_name.present() ? new_name.name() : alias.name());
      }
    } else if (statement.is(Syntax::Assign)) {
      const ast::Assignment assignment(statement);
      if (!assignment.target().is(Syntax::Name) || !assignment.value().is(Syntax::Call)) continue;
      const ast::Call call(assignment.value());
      const bool makes_app = call.receiver() != nullptr
                                 ? call.name() == "App"_sym && packages.contains(call.receiver()->final_name())
                                 : classes.contains(call.name());
      if (makes_app) apps.insert(assignment.target().name());
    }
  }
  return apps;
}

bool is_cell(const Node& statement, const FlatSet<Symbol>& apps) {
  if (!statement.is(Syntax::Function)) return false;
  return std::ranges::any_of(ast::Function(statement).decorators(), [&](const Node& decorator) {
    const Node& head = decorator.uncalled();
    return head.is(Syntax::Attribute) && head.name() == "cell"_sym &&
           apps.contains(ast::Attribute(head).object().final_name());
  });
}

const Node* final_return(const Node& cell) {
  const Node& body = ast::Function(cell).body();
  return body.size > 0 && body.last().is(Syntax::Return) ? &body.last() : nullptr;
}

/// Of the cells that wait for no other, the first in the file runs next. Those of a cycle come last.
std::vector<const Node*> in_running_order(const std::vector<const Node*>& cells) {
  FlatMap<Symbol, std::size_t> makers;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    if (const Node* returned = final_return(*cells[index])) {
      walk(*returned, [&](const Node& node) {
        if (node.is(Syntax::Name)) makers.emplace(node.name(), index);
        return true;
      });
    }
  }
  std::vector<std::vector<std::size_t>> users(cells.size());
  std::vector<std::size_t> waits(cells.size());
  std::set<std::size_t> ready;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    for (const Node& parameter : ast::Function(*cells[index]).parameters()) {
      const auto maker = makers.find(parameter.name());
      if (maker == makers.end() || maker->second == index) continue;
      users[maker->second].push_back(index);
      ++waits[index];
    }
    if (waits[index] == 0) ready.insert(index);
  }
  std::vector<const Node*> order;
  while (!ready.empty()) {
    const std::size_t next = ready.extract(ready.begin()).value();
    order.push_back(cells[next]);
    for (const std::size_t user : users[next]) {
      if (--waits[user] == 0) ready.insert(user);
    }
  }
  for (std::size_t index = 0; index < cells.size(); ++index) {
    if (waits[index] > 0) order.push_back(cells[index]);
  }
  return order;
}

/// Turns the function into a Block of its statements, without the `return` that lists its names.
void open_cell(Tree& tree, const Node& cell) {
  const Node& body = ast::Function(cell).body();
  const std::uint32_t size = body.size - (final_return(cell) != nullptr ? 1 : 0);
  const Range range{body.range.begin, size > 0 ? body[size - 1].range.end : body.range.begin};
  const auto distance = static_cast<std::uint32_t>(&cell - body.children().data());
  tree.nodes[tree.index(cell)] = {.kind = Syntax::Block, .range = range, .distance = distance, .size = size};
}

}  // namespace

std::optional<NotebookLayout> open_marimo_cells(Tree& tree) {
  const FlatSet<Symbol> apps = find_apps(tree.root());
  // The rest of the top level, such as `with app.setup:`, has run before any cell does.
  std::vector<const Node*> order;
  std::vector<const Node*> cells;
  for (const Node& statement : tree.root().children()) (is_cell(statement, apps) ? cells : order).push_back(&statement);
  if (cells.empty()) return std::nullopt;
  std::ranges::copy(in_running_order(cells), std::back_inserter(order));
  NotebookLayout layout{.is_marimo = true};
  for (const Node* cell : order)
    layout.cells.push_back({static_cast<std::size_t>(cell - tree.root().children().data()), cell->range});
  for (const Node* cell : cells) open_cell(tree, *cell);
  enclose_cells(tree);
  return layout;
}

}  // namespace torchvet
