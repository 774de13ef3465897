#include "analyzers/interpreter/builtins.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"
#include "grammar/views.h"

namespace torchvet {

Value Interpreter::evaluate(const Node& node) {
  budget.charge(1);
  if (halted()) return None{};
  if (state.nesting > Limits::kNesting) return unknowns.anything();
  const Setting nested(state.nesting, state.nesting + 1);
  const Value value = expressions.compute(node).settled();
  if (recorder != nullptr && !halted()) recorder->evaluated(*state.frame, node, value);
  return value;
}

Value Expressions::compute(const Node& node) {
  const Tree& tree = state_.frame->outline->tree;
  switch (node.kind) {
    case Syntax::Name: return in_.variables.lookup(node.name());
    case Syntax::Absent:
    case Syntax::None: return None{};
    case Syntax::True: return true;
    case Syntax::False: return false;
    case Syntax::Ellipsis: return make(Slice{None{}, None{}, None{}, true});
    case Syntax::Integer: return tree.integers[node.value];
    case Syntax::Float: return tree.floats[node.value];
    case Syntax::String: return tree.strings[node.value];
    case Syntax::FormattedString: return formatted(node);
    case Syntax::Tuple: return display(node, Sequence::Kind::Tuple);
    case Syntax::List: return display(node, Sequence::Kind::List);
    case Syntax::Set: return display(node, Sequence::Kind::Set);
    case Syntax::Dict: return dictionary(node);
    case Syntax::Slice: {
      const ast::Slice slice(node);
      return make(Slice{in_.evaluate(slice.lower()), in_.evaluate(slice.upper()), in_.evaluate(slice.step())});
    }
    case Syntax::Call: return in_.calls.evaluate_call(node);
    case Syntax::Attribute: {
      const Value object = in_.evaluate(ast::Attribute(node).object());
      state_.frame->at = &node;
      return in_.objects.attribute(object, node.name());
    }
    case Syntax::Unary:
    case Syntax::Binary:
    case Syntax::Subscript: {
      const Value left = in_.evaluate(node.children().front());
      const Value right = node.is(Syntax::Unary) ? Value{} : in_.evaluate(node.last());
      state_.frame->at = &node;
      return node.is(Syntax::Subscript) ? in_.containers.item(left.settled(), right)
                                        : in_.operate(node.op, left.settled(), right);
    }
    case Syntax::And:
    case Syntax::Or: return short_circuit(node);
    case Syntax::Compare: return comparison(node);
    case Syntax::Conditional: {
      const ast::Conditional choice(node);
      return in_.evaluate(in_.statements.test(choice.test(), in_.steering.preferred_value(choice)) ? choice.if_true()
                                                                                                   : choice.if_false());
    }
    case Syntax::Lambda: return make(Function{&node, state_.frame});
    case Syntax::Walrus: {
      const Value value = in_.evaluate(ast::Assignment(node).value());
      in_.statements.assign(ast::Assignment(node).target(), value, node);
      return value;
    }
    case Syntax::Await: return in_.evaluate(ast::Wrapper(node).value());
    case Syntax::Yield:
    case Syntax::YieldFrom: return run_yield(node);
    case Syntax::ListComprehension:
    case Syntax::SetComprehension:
    case Syntax::DictComprehension:
    case Syntax::Generator: return comprehension(node);
    default: return in_.unknowns.plain(mix(0, &node));
  }
}

Value Expressions::display(const Node& node, Sequence::Kind kind) {
  Sequence* result = make(Sequence{kind});
  result->items.reserve(node.size);
  for (const Node& element : node.children()) {
    const Value value = in_.evaluate(element.is(Syntax::Starred) ? ast::Wrapper(element).value() : element);
    const Setting exact(state_.vague_loops, 0);
    if (element.is(Syntax::Starred)) in_.containers.extend(*result, value);
    else in_.containers.append(*result, value);
  }
  return result;
}

Value Expressions::dictionary(const Node& node) {
  Dict* result = make(Dict{});
  for (const Node& entry : node.children()) {
    if (entry.is(Syntax::DoubleStarred)) {
      in_.containers.update(*result, in_.evaluate(ast::Wrapper(entry).value()));
    } else if (entry.is(Syntax::Pair)) {
      const Value key = in_.evaluate(ast::Pair(entry).key());
      const Value value = in_.evaluate(ast::Pair(entry).value());
      if (node.size > Limits::kSearchedDisplay) result->entries.push_back({key, value});
      else in_.containers.set_item(result, key, value);
    }
  }
  return result;
}

Value Expressions::formatted(const Node& node) {
  Vector<Value> parts;
  for (const Node& part : node.children())
    parts.push_back(in_.evaluate(part.is(Syntax::Field) ? ast::Wrapper(part).value() : part));
  const Setting at(state_.frame->at, &node);
  return concatenate(in_, parts);
}

Value Expressions::comparison(const Node& node) {
  Value left = in_.evaluate(ast::Compare(node).left());
  Value outcome = true;
  for (const Node& link : ast::Compare(node).comparators()) {
    if (!in_.truth(outcome, true)) return false;
    const Value right = in_.evaluate(ast::Wrapper(link).value());
    state_.frame->at = &node;
    outcome = in_.compare(link.op, left.settled(), right);
    left = right;
  }
  return outcome;
}

Value Expressions::short_circuit(const Node& node) {
  const Value left = in_.evaluate(ast::Binary(node).left());
  return in_.truth(left) == node.is(Syntax::And) ? in_.evaluate(ast::Binary(node).right()) : left;
}

/// A generator expression is computed at once, like a list.
Value Expressions::comprehension(const Node& node) {
  Value result = make(Dict{});
  if (!node.is(Syntax::DictComprehension))
    result = make(Sequence{node.is(Syntax::SetComprehension) ? Sequence::Kind::Set : Sequence::Kind::List});
  const Setting exact(state_.vague_loops, 0);
  const Setting inner(state_.frame, make(Frame{.file = state_.frame->file,
                                               .outline = state_.frame->outline,
                                               .enclosing = state_.frame,
                                               .function = state_.frame->function,
                                               .calling = state_.frame->calling,
                                               .caller = state_.frame->caller,
                                               .at = &node}));
  run_clauses(node, 1, result);
  return result;
}

void Expressions::run_clauses(const Node& node, std::size_t index, Value result) {
  const Node& made = ast::Comprehension(node).element();
  if (index == node.size) {
    if (auto* sequence = result.as<Sequence>()) {
      const Value element = in_.evaluate(made);
      const Setting at(state_.frame->at, &made);
      return in_.containers.append(*sequence, in_.kept(element));
    }
    if (!made.is(Syntax::Pair)) return;
    const Value key = in_.evaluate(ast::Pair(made).key());
    return in_.containers.set_item(result, key, in_.evaluate(ast::Pair(made).value()));
  }
  const ast::For clause(node[index]);
  Frame* const frame = state_.frame;
  in_.containers.iterate(in_.evaluate(clause.iterable()), [&](Value element) {
    const Setting current(state_.frame, frame);
    in_.statements.assign(clause.target(), element, node);
    if (std::ranges::all_of(clause.conditions(), [&](const Node& filter) { return in_.statements.test(filter, true); }))
      run_clauses(node, index + 1, result);
    return true;
  });
}

Value Expressions::run_yield(const Node& node) {
  const Value value = in_.evaluate(ast::Wrapper(node).value());
  Frame* const frame = state_.frame;
  const auto hand_over = [&](Value element) {
    if (frame->consumer != nullptr && !in_.halted() && !(*frame->consumer)(element)) {
      // Python ends a generator that is dropped in the same way.
      frame->consumer = nullptr;
      state_.raised = state_.raised.or_else(in_.variables.external("GeneratorExit"_sym));
    }
    return !in_.halted();
  };
  if (node.is(Syntax::Yield)) hand_over(value);
  else in_.containers.iterate(value, hand_over);
  return None{};
}

}  // namespace torchvet
