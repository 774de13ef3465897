// Which arm of an `if` or a `match` a run takes.
#include "analyzers/interpreter/interpreter.h"

namespace torchvet {
namespace {

bool only_raises(const Node& block) {
  if (block.size == 0) return false;
  return block.last().is(Syntax::Raise) || (block.last().is(Syntax::Assert) && block.last()[0].is(Syntax::False));
}

bool leaves_early(const Node& block) {
  return block.size > 0 &&
         (block.last().is(Syntax::Return) || block.last().is(Syntax::Continue) || block.last().is(Syntax::Break));
}

}  // namespace

bool Interpreter::has_untried_write(const Node& node) const {
  if (frame_->file != &path_.home || !path_.effects.may_write(node) || node.is(Syntax::Function) ||
      node.is(Syntax::Class))
    return false;
  if (is_statement(node) && !path_.experience.ran.contains(&node)) return true;
  if (node.kind < Syntax::Block || node.is(Syntax::Handler)) return false;
  return std::ranges::any_of(node.children(), [this](const Node& child) { return has_untried_write(child); });
}

std::optional<bool> Interpreter::preferred_arm(const Node& statement) const {
  if (breakpoint.is_sought && frame_->file == &path_.home) {
    const Range sought = breakpoint.statement->range;
    if (statement.range.contains(sought)) return statement[1].range.contains(sought);
    if (frame_->function != nullptr && frame_->function->node->range.contains(sought) &&
        leaves_early(statement[1]) != leaves_early(statement[2]))
      return leaves_early(statement[2]);
  }
  if (has_untried_write(statement[1])) return true;
  if (has_untried_write(statement[2])) return false;
  if (frame_->function != nullptr && leaves_early(statement[1]) && has_untried_write(frame_->function->node->last()))
    return false;
  return std::nullopt;
}

/// The truth of a condition, with its unknown parts decided towards `wanted`.
bool Interpreter::test(const Node& node, std::optional<bool> wanted) {
  if (node.is(Syntax::Unary) && node.op == Operator::Not)
    return !test(node[0], wanted ? std::optional(!*wanted) : wanted);
  if (node.is(Syntax::And)) return test(node[0], wanted) && test(node[1], wanted);
  if (node.is(Syntax::Or)) return test(node[0], wanted) || test(node[1], wanted);
  const bool insisting = std::exchange(insisting_, false);
  const Value value = evaluate(node);
  insisting_ = insisting;
  frame_->at = &node;
  // What merely must not raise needs no decision where it tells nothing of its subject.
  const auto* unknown = value.as<Unknown>();
  if (insisting && wanted && unknown != nullptr && unknown->implies.missing()) return *wanted;
  return !halted() && truth(value, wanted);
}

Interpreter::Flow Interpreter::run_if(const Node& statement) {
  const bool guards = only_raises(statement[1]);
  if (guards == only_raises(statement[2])) {
    const std::optional<bool> preferred = preferred_arm(statement);
    const bool taken = test(statement[0], preferred);
    path_.left_a_write |= preferred && (*preferred != taken || (taken && has_untried_write(statement[2])));
    return execute(statement[taken ? 1 : 2]);
  }
  bool taken = false;
  {
    const Setting insisting(insisting_, true);
    taken = test(statement[0], !guards);
  }
  // A check that fails with nothing to catch it says more of the values that were made up than of the program.
  if (open_tries_ == 0 && guards) taken = false;
  return execute(statement[taken ? 1 : 2]);
}

bool Interpreter::matches(const Node& pattern, Value subject, std::optional<bool> wanted) {
  const auto any = [&](const Node& part) { return matches(part, subject, wanted); };
  switch (pattern.kind) {
    case Syntax::Name: store(pattern.name(), subject); return true;
    case Syntax::Walrus: return matches(pattern[0], subject, wanted) && any(pattern[1]);
    case Syntax::Set: return std::ranges::any_of(pattern.children(), any);
    case Syntax::Call:
    case Syntax::List:
    case Syntax::Dict: {
      const Value fits = pattern.is(Syntax::Call) ? call(external("isinstance"_sym), {subject, evaluate(pattern[0])})
                                                  : condition(subject, mix(0, &pattern), {}, false);
      if (!truth(fits, wanted)) return false;
      for (const Node& part : pattern.children().subspan(pattern.is(Syntax::Call) ? 1 : 0)) {
        walk(part, [&](const Node& inner) {
          if (inner.is(Syntax::Name)) store(inner.name(), anything());
          return !inner.is(Syntax::Attribute) && !inner.is(Syntax::Call);
        });
      }
      return true;
    }
    default: return truth(compare(Operator::Equal, subject.settled(), evaluate(pattern)), wanted);
  }
}

Interpreter::Flow Interpreter::run_match(const Node& statement) {
  const Value subject = evaluate(statement[0]);
  for (std::size_t index = 1; index < statement.size; ++index) {
    const Node& arm = statement[index];
    const bool last_resort = index + 2 == statement.size && only_raises(statement.last()[2]);
    const std::optional<bool> wanted = last_resort || has_untried_write(arm[2]) ? std::optional(true) : std::nullopt;
    if (matches(arm[0], subject, wanted) && (!arm[1].present() || test(arm[1], wanted))) return execute(arm[2]);
  }
  return Flow::Next;
}

}  // namespace torchvet
