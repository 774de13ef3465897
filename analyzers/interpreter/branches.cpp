// Which arm of an `if` or a `match` a run takes.
#include "analyzers/interpreter/interpreter.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

bool only_raises(const Node& block) {
  if (block.size == 0) return false;
  return block.last().is(Syntax::Raise) ||
         (block.last().is(Syntax::Assert) && ast::Assert(block.last()).test().is(Syntax::False));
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
  if (ast::is_expression(node) || node.is(Syntax::Handler)) return false;
  return std::ranges::any_of(node.children(), [this](const Node& child) { return has_untried_write(child); });
}

std::optional<bool> Interpreter::preferred_arm(const Node& statement) const {
  const ast::Branch branch(statement);
  if (breakpoint.is_sought && frame_->file == &path_.home) {
    const Range sought = breakpoint.statement->range;
    if (statement.range.contains(sought)) return branch.body().range.contains(sought);
    if (frame_->function != nullptr && frame_->function->node->range.contains(sought) &&
        leaves_early(branch.body()) != leaves_early(branch.otherwise()))
      return leaves_early(branch.otherwise());
  }
  if (has_untried_write(branch.body())) return true;
  if (has_untried_write(branch.otherwise())) return false;
  if (frame_->function != nullptr && leaves_early(branch.body()) && has_untried_write(frame_->function->node->last()))
    return false;
  return std::nullopt;
}

std::optional<bool> Interpreter::preferred_value(const ast::Conditional& choice) const {
  if (frame_->file != &path_.home) return std::nullopt;
  const bool writes_if_true = path_.effects.may_write(choice.if_true());
  return writes_if_true != path_.effects.may_write(choice.if_false()) ? std::optional(writes_if_true) : std::nullopt;
}

/// The truth of a condition, with its unknown parts decided towards `wanted`.
bool Interpreter::test(const Node& node, std::optional<bool> wanted) {
  if (node.is(Syntax::Unary) && node.op == Operator::Not)
    return !test(ast::Unary(node).operand(), wanted ? std::optional(!*wanted) : wanted);
  if (node.is(Syntax::And)) return test(ast::Binary(node).left(), wanted) && test(ast::Binary(node).right(), wanted);
  if (node.is(Syntax::Or)) return test(ast::Binary(node).left(), wanted) || test(ast::Binary(node).right(), wanted);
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
  const ast::Branch branch(statement);
  const bool guards = only_raises(branch.body());
  if (guards == only_raises(branch.otherwise())) {
    const std::optional<bool> preferred = preferred_arm(statement);
    const bool taken = test(branch.test(), preferred);
    path_.left_a_write |= preferred && (*preferred != taken || (taken && has_untried_write(branch.otherwise())));
    return execute(taken ? branch.body() : branch.otherwise());
  }
  bool taken = false;
  {
    const Setting insisting(insisting_, true);
    taken = test(branch.test(), !guards);
  }
  // A check that fails with nothing to catch it says more of the values that were made up than of the program.
  if (open_tries_ == 0 && guards) taken = false;
  return execute(taken ? branch.body() : branch.otherwise());
}

bool Interpreter::matches(const Node& pattern, Value subject, std::optional<bool> wanted) {
  const auto any = [&](const Node& part) { return matches(part, subject, wanted); };
  switch (pattern.kind) {
    case Syntax::Name: store(pattern.name(), subject); return true;
    case Syntax::Walrus: return any(ast::Assignment(pattern).target()) && any(ast::Assignment(pattern).value());
    case Syntax::Set: return std::ranges::any_of(pattern.children(), any);
    case Syntax::Call:
    case Syntax::List:
    case Syntax::Dict: {
      const Value fits = pattern.is(Syntax::Call)
                             ? call(external("isinstance"_sym), {subject, evaluate(ast::Call(pattern).callee())})
                             : condition(subject, mix(0, &pattern), {}, false);
      if (!truth(fits, wanted)) return false;
      for (const Node& part : pattern.is(Syntax::Call) ? ast::Call(pattern).arguments() : pattern.children()) {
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
  const ast::Nodes cases = ast::Match(statement).cases();
  const Value subject = evaluate(ast::Match(statement).subject());
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const ast::Case arm(cases[index]);
    const bool last_resort = index + 2 == cases.size() && only_raises(ast::Case(cases.back()).body());
    const std::optional<bool> wanted =
        last_resort || has_untried_write(arm.body()) ? std::optional(true) : std::nullopt;
    if (matches(arm.pattern(), subject, wanted) && (!arm.guard().present() || test(arm.guard(), wanted)))
      return execute(arm.body());
  }
  return Flow::Next;
}

}  // namespace torchvet
