// `yield`. A generator's consumer runs within the `yield`. When it has had enough, the generator's body is unwound, and
// each loop on the way keeps its state, so that the body can be entered again at that `yield`.
#include "analyzers/interpreter/interpreter.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

const Node* child_with(const Node& parent, const Node& inner) {
  const auto children = parent.children();
  const auto found = std::ranges::find_if(
      children, [&](const Node& child) { return child.present() && child.range.contains(inner.range); });
  return found == children.end() ? nullptr : &*found;
}

}  // namespace

/// Returns whether to go on.
bool Statements::yield_one(const Node& yield, Value element) {
  Frame& frame = *state_.frame;
  if (frame.consumer != nullptr && !in_.halted() && !(*frame.consumer)(element)) {
    frame.consumer = nullptr;
    in_.containers.generator_in(frame)->node = &yield;
    // Python ends a generator that is dropped in the same way, so `with` and `finally` clean up.
    state_.raised = in_.variables.external("GeneratorExit"_sym);
  }
  return !in_.halted();
}

void Statements::yield_from(const Node& yield, Generator& source) {
  Frame* const frame = state_.frame;
  const bool is_complete = in_.containers.iterate(&source, [&](Value element) {
    const Setting current(state_.frame, frame);
    return yield_one(yield, element);
  });
  Generator* generator = in_.containers.generator_in(*frame);
  if (generator == nullptr) return;
  generator->open |= !is_complete;
  if (generator->node != nullptr) generator->inner = {&source};
}

/// It must be a statement of its own, with nothing around it but loops and `if`.
bool Statements::can_resume(const Node& body, const Node& yield) {
  for (const Node* node = &body; node != nullptr; node = child_with(*node, yield)) {
    if (node->is(Syntax::Expression)) return &ast::Expression(*node).value() == &yield;
    if (!node->is(Syntax::Block) && !node->is(Syntax::If) && !ast::is_loop(*node)) break;
  }
  return false;
}

Flow Statements::resume(const Node& statement, const Node& yield, std::span<Generator* const> loops) {
  if (statement.is(Syntax::Expression)) {
    state_.frame->at = &statement;
    if (yield.is(Syntax::YieldFrom) && !loops.empty()) yield_from(yield, *loops.front());
    return in_.halted() ? Flow::Return : Flow::Next;
  }
  const Node& inner = *child_with(statement, yield);
  if (ast::is_loop(statement) && &inner != &statement.last()) return resume_loop(statement, yield, loops);
  Flow flow = resume(inner, yield, loops);
  if (!statement.is(Syntax::Block)) return flow;
  for (const Node* next = &inner; flow == Flow::Next && next != &statement.last();) flow = execute(*++next);
  return flow;
}

Flow Statements::resume_loop(const Node& statement, const Node& yield, std::span<Generator* const> loops) {
  if (loops.empty()) return Flow::Return;
  const Flow flow = resume(*child_with(statement, yield), yield, loops.subspan(1));
  Generator& generator = *in_.containers.generator_in(*state_.frame);
  if (generator.node != nullptr) generator.inner.insert(generator.inner.begin(), loops.front());
  if (flow == Flow::Return) return flow;
  if (flow == Flow::Break) return Flow::Next;
  return statement.is(Syntax::For) ? run_rounds(statement, loops.front()) : run_while(statement, loops.front()->next);
}

}  // namespace torchvet
