// The cells of a notebook, which share their names but not their errors.
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/program/notebook.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

/// The frame that a cell runs in, given that of the module which is being run. Null for a cell of another module.
Frame* frame_for(const NotebookCell& cell, Frame& module) {
  if (&module.outline->notebook->globals(cell.module) != module.scope) return nullptr;
  return cell.is_timed ? make(Frame{.file = module.file, .outline = module.outline, .enclosing = &module}) : &module;
}

/// Whether it is `assert False` or `sys.exit()`, which people write to stop a cell there.
bool stops_cell(Interpreter& in, const Node& statement) {
  if (statement.is(Syntax::Assert)) {
    const Node& test = ast::Assert(statement).test();
    return test.is(Syntax::False) || (test.is(Syntax::Integer) && in.frame().outline->tree.integers[test.value] == 0);
  }
  if (!statement.is(Syntax::Expression) || !ast::Expression(statement).value().is(Syntax::Call)) return false;
  const Node& callee = ast::Call(ast::Expression(statement).value()).callee();
  const bool is_plain =
      callee.is(Syntax::Name) || (callee.is(Syntax::Attribute) && ast::Attribute(callee).object().is(Syntax::Name));
  return is_plain && callee.final_name() == "exit"_sym && in.evaluate(callee) == in.variables.external("sys.exit"_sym);
}

}  // namespace

Flow Statements::run_cells() {
  for (const NotebookCell& cell : state_.frame->outline->notebook->cells) {
    const Setting current(state_.frame, frame_for(cell, *state_.frame));
    if (state_.frame == nullptr) continue;
    const auto last = std::ranges::find_if(cell.statements, [&](const Node& inner) {
      if (cell.is_timed || !in_.variables.can_wait(inner)) execute(inner);
      return stops_cell(in_, inner) || in_.halted();
    });
    if (!in_.raised()) continue;
    // A `raise` ends only its cell, unless a trace has to tell why its line was not reached.
    const Range skipped{last->range.end, cell.range.end};
    if (in_.steering.breakpoint.statement != nullptr && skipped.contains(in_.steering.breakpoint.statement->range))
      break;
    in_.path().left_a_write |=
        std::ranges::any_of(cell.statements, [&](const Node& inner) { return in_.steering.has_untried_write(inner); });
    state_.raised = {};
  }
  return Flow::Next;
}

}  // namespace torchvet
