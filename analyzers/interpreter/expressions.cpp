#include "analyzers/interpreter/builtins.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"
#include "grammar/views.h"

namespace torchvet {

Value Interpreter::evaluate(const Node& node) {
  ++steps_;
  if (halted()) return None{};
  if (nesting_ > Limits::kNesting) return anything();
  const Setting nested(nesting_, nesting_ + 1);
  const Value value = compute(node).settled();
  if (recorder != nullptr && !halted()) recorder->evaluated(*frame_, node, value);
  return value;
}

Value Interpreter::compute(const Node& node) {
  const Tree& tree = frame_->outline->tree;
  switch (node.kind) {
    case Syntax::Name: return lookup(node.name());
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
      return make(Slice{evaluate(slice.lower()), evaluate(slice.upper()), evaluate(slice.step())});
    }
    case Syntax::Call: return evaluate_call(node);
    case Syntax::Attribute: {
      const Value object = evaluate(ast::Attribute(node).object());
      frame_->at = &node;
      return attribute(object, node.name());
    }
    case Syntax::Unary:
    case Syntax::Binary:
    case Syntax::Subscript: {
      const Value left = evaluate(node.children().front());
      const Value right = node.is(Syntax::Unary) ? Value{} : evaluate(node.last());
      frame_->at = &node;
      return node.is(Syntax::Subscript) ? item(left.settled(), right) : operate(node.op, left.settled(), right);
    }
    case Syntax::And:
    case Syntax::Or: return short_circuit(node);
    case Syntax::Compare: return comparison(node);
    case Syntax::Conditional: {
      const ast::Conditional choice(node);
      return evaluate(test(choice.test(), preferred_value(choice)) ? choice.if_true() : choice.if_false());
    }
    case Syntax::Lambda: return make(Function{&node, frame_});
    case Syntax::Walrus: {
      const Value value = evaluate(ast::Assignment(node).value());
      assign(ast::Assignment(node).target(), value, node);
      return value;
    }
    case Syntax::Await: return evaluate(ast::Wrapper(node).value());
    case Syntax::Yield:
    case Syntax::YieldFrom: return run_yield(node);
    case Syntax::ListComprehension:
    case Syntax::SetComprehension:
    case Syntax::DictComprehension:
    case Syntax::Generator: return comprehension(node);
    default: return plain(mix(0, &node));
  }
}

Value Interpreter::display(const Node& node, Sequence::Kind kind) {
  Sequence* result = make(Sequence{kind});
  result->items.reserve(node.size);
  for (const Node& element : node.children()) {
    const Value value = evaluate(element.is(Syntax::Starred) ? ast::Wrapper(element).value() : element);
    const Setting exact(vague_loops_, 0);
    if (element.is(Syntax::Starred)) extend(*result, value);
    else append(*result, value);
  }
  return result;
}

Value Interpreter::dictionary(const Node& node) {
  Dict* result = make(Dict{});
  for (const Node& entry : node.children()) {
    if (entry.is(Syntax::DoubleStarred)) {
      update(*result, evaluate(ast::Wrapper(entry).value()));
    } else if (entry.is(Syntax::Pair)) {
      const Value key = evaluate(ast::Pair(entry).key());
      const Value value = evaluate(ast::Pair(entry).value());
      if (node.size > Limits::kSearchedDisplay) result->entries.push_back({key, value});
      else set_item(result, key, value);
    }
  }
  return result;
}

Value Interpreter::formatted(const Node& node) {
  Vector<Value> parts;
  for (const Node& part : node.children())
    parts.push_back(evaluate(part.is(Syntax::Field) ? ast::Wrapper(part).value() : part));
  const Setting at(frame_->at, &node);
  return concatenate(*this, parts);
}

Value Interpreter::comparison(const Node& node) {
  Value left = evaluate(ast::Compare(node).left());
  Value outcome = true;
  for (const Node& link : ast::Compare(node).comparators()) {
    if (!truth(outcome, true)) return false;
    const Value right = evaluate(ast::Wrapper(link).value());
    frame_->at = &node;
    outcome = compare(link.op, left.settled(), right);
    left = right;
  }
  return outcome;
}

Value Interpreter::short_circuit(const Node& node) {
  const Value left = evaluate(ast::Binary(node).left());
  return truth(left) == node.is(Syntax::And) ? evaluate(ast::Binary(node).right()) : left;
}

/// A generator expression is computed at once, like a list.
Value Interpreter::comprehension(const Node& node) {
  Value result = make(Dict{});
  if (!node.is(Syntax::DictComprehension))
    result = make(Sequence{node.is(Syntax::SetComprehension) ? Sequence::Kind::Set : Sequence::Kind::List});
  const Setting exact(vague_loops_, 0);
  const Setting inner(frame_, make(Frame{.file = frame_->file,
                                         .outline = frame_->outline,
                                         .enclosing = frame_,
                                         .function = frame_->function,
                                         .calling = frame_->calling,
                                         .caller = frame_->caller,
                                         .at = &node}));
  run_clauses(node, 1, result);
  return result;
}

void Interpreter::run_clauses(const Node& node, std::size_t index, Value result) {
  const Node& made = ast::Comprehension(node).element();
  if (index == node.size) {
    if (auto* sequence = result.as<Sequence>()) {
      const Value element = evaluate(made);
      const Setting at(frame_->at, &made);
      return append(*sequence, kept(element));
    }
    if (!made.is(Syntax::Pair)) return;
    const Value key = evaluate(ast::Pair(made).key());
    return set_item(result, key, evaluate(ast::Pair(made).value()));
  }
  const ast::For clause(node[index]);
  Frame* const frame = frame_;
  iterate(evaluate(clause.iterable()), [&](Value element) {
    const Setting current(frame_, frame);
    assign(clause.target(), element, node);
    if (std::ranges::all_of(clause.conditions(), [&](const Node& filter) { return test(filter, true); }))
      run_clauses(node, index + 1, result);
    return true;
  });
}

Value Interpreter::run_yield(const Node& node) {
  const Value value = evaluate(ast::Wrapper(node).value());
  Frame* const frame = frame_;
  const auto hand_over = [&](Value element) {
    if (frame->consumer != nullptr && !halted() && !(*frame->consumer)(element)) {
      // Python ends a generator that is dropped in the same way.
      frame->consumer = nullptr;
      raised_ = raised_.or_else(external("GeneratorExit"_sym));
    }
    return !halted();
  };
  if (node.is(Syntax::Yield)) hand_over(value);
  else iterate(value, hand_over);
  return None{};
}

}  // namespace torchvet
