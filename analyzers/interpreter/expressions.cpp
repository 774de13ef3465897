#include "analyzers/interpreter/builtins.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"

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
    case Syntax::Slice: return make(Slice{evaluate(node[0]), evaluate(node[1]), evaluate(node[2])});
    case Syntax::Call: return evaluate_call(node);
    case Syntax::Attribute: {
      const Value object = evaluate(node[0]);
      frame_->at = &node;
      return attribute(object, node.name());
    }
    case Syntax::Unary:
    case Syntax::Binary:
    case Syntax::Subscript: {
      const Value left = evaluate(node[0]);
      const Value right = node.size > 1 ? evaluate(node[1]) : Value{};
      frame_->at = &node;
      return node.is(Syntax::Subscript) ? item(left.settled(), right) : operate(node.op, left.settled(), right);
    }
    case Syntax::And:
    case Syntax::Or: return short_circuit(node);
    case Syntax::Compare: return comparison(node);
    case Syntax::Conditional: {
      const bool differs =
          frame_->file == &path_.home && path_.effects.may_write(node[1]) != path_.effects.may_write(node[2]);
      return evaluate(
          node[test(node[0], differs ? std::optional(path_.effects.may_write(node[1])) : std::nullopt) ? 1 : 2]);
    }
    case Syntax::Lambda: return make(Function{&node, frame_});
    case Syntax::Walrus: {
      const Value value = evaluate(node[1]);
      assign(node[0], value, node);
      return value;
    }
    case Syntax::Await: return evaluate(node[0]);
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
    const Value value = evaluate(element.is(Syntax::Starred) ? element[0] : element);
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
      update(*result, evaluate(entry[0]));
    } else if (entry.is(Syntax::Pair)) {
      const Value key = evaluate(entry[0]);
      const Value value = evaluate(entry[1]);
      if (node.size > 16) result->entries.push_back({key, value});
      else set_item(result, key, value);
    }
  }
  return result;
}

Value Interpreter::formatted(const Node& node) {
  Vector<Value> parts;
  for (const Node& part : node.children()) parts.push_back(evaluate(part.is(Syntax::Field) ? part[0] : part));
  const Setting at(frame_->at, &node);
  return concatenate(*this, parts);
}

Value Interpreter::comparison(const Node& node) {
  Value left = evaluate(node[0]);
  Value outcome = true;
  for (const Node& link : node.children().subspan(1)) {
    if (!truth(outcome, true)) return false;
    const Value right = evaluate(link[0]);
    frame_->at = &node;
    outcome = compare(link.op, left.settled(), right);
    left = right;
  }
  return outcome;
}

Value Interpreter::short_circuit(const Node& node) {
  const Value left = evaluate(node[0]);
  return truth(left) == node.is(Syntax::And) ? evaluate(node[1]) : left;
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
  if (index == node.size) {
    if (auto* sequence = result.as<Sequence>()) {
      const Value element = evaluate(node[0]);
      const Setting at(frame_->at, node.children().data());
      return append(*sequence, kept(element));
    }
    if (!node[0].is(Syntax::Pair)) return;
    const Value key = evaluate(node[0][0]);
    return set_item(result, key, evaluate(node[0][1]));
  }
  const Node& clause = node[index];
  Frame* const frame = frame_;
  iterate(evaluate(clause[1]), [&](Value element) {
    const Setting current(frame_, frame);
    assign(clause[0], element, node);
    if (std::ranges::all_of(clause.children().subspan(2), [&](const Node& filter) { return test(filter, true); }))
      run_clauses(node, index + 1, result);
    return true;
  });
}

Value Interpreter::run_yield(const Node& node) {
  const Value value = evaluate(node[0]);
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
