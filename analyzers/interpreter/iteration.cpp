// Iterating over containers, and the iterators that go on from where their last consumer stopped.
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/interpreter/strings.h"
#include "analyzers/limits.h"

namespace torchvet {
namespace {

using Kind = Generator::Kind;
using State = Generator::State;

bool can_always_resume(const Function& function) {
  const Node& body = function.node->last();
  bool always = true;
  walk(body, [&](const Node& node) {
    if (node.is(Syntax::Yield) || node.is(Syntax::YieldFrom)) always &= Statements::can_resume(body, node);
    return always && !ast::is_definition(node);
  });
  return always;
}

}  // namespace

bool Containers::iterate(Value iterable, const Consumer& consume) {
  if (in_.halted() || state_.nesting > Limits::kNesting) return false;
  const Setting nested(state_.nesting, state_.nesting + 1);
  iterable = iterated_part(iterable.settled());
  if (auto* generator = iterable.as<Generator>()) {
    run_generator(*generator, consume);
    return !generator->open;
  }
  const Sequence* sequence = elements(iterable);
  std::size_t next = 0;
  return run_through(*sequence, next, consume);
}

/// Returns whether no element was left out, unless the consumer wanted that.
bool Containers::run_through(const Sequence& sequence, std::size_t& next, const Consumer& consume) {
  const Setting vague(state_.vague_loops, state_.vague_loops + (sequence.open ? 1 : 0));
  // By position, since the body may change the sequence.
  for (const std::size_t first = next; next < sequence.items.size() && !in_.halted();) {
    if (in_.budget.is_spent() && next > first) return false;
    in_.budget.charge(1);
    if (!consume(sequence.items[next++].settled())) break;
  }
  return !sequence.open;
}

void Containers::run_generator(Generator& generator, const Consumer& consume) {
  // A body cannot be entered from its own consumer, so neither knows any more which elements it gets.
  if (generator.state == State::Running && generator.frame != nullptr) {
    generator.open = true;
    iterate(in_.unknowns.anything(), consume);
    return;
  }
  // Something of unknown length may always have more.
  if (generator.state == State::Lost) generator = *iterator(in_.unknowns.anything());
  if (generator.state == State::Finished && generator.kind == Kind::Cursor && generator.open)
    generator.next = std::max<std::size_t>(1, generator.source->items.size()) - 1;
  else if (generator.state == State::Finished) return;
  generator.state = State::Running;
  const Setting vague(state_.vague_loops, state_.vague_loops + (generator.open ? 1 : 0));
  bool stopped = false;
  Value raised;
  const Consumer relay = [&](Value element) {
    stopped = !consume(element) || in_.halted();
    // What the consumer raises does not pass through the generator's handlers.
    raised = std::exchange(state_.raised, std::exchange(generator.thrown, {}));
    return !stopped;
  };
  bool can_go_on = true;
  switch (generator.kind) {
    case Kind::Body: can_go_on = run_body(generator, relay); break;
    case Kind::Expression: in_.expressions.generate(generator, 1, relay); break;
    case Kind::Cursor: generator.open |= !run_through(*generator.source, generator.next, relay); break;
    case Kind::Enumerate: generator.open |= !run_enumerate(generator, relay); break;
    case Kind::Zip: generator.open |= !run_zip(generator, relay); break;
  }
  generator.state = !stopped ? State::Finished : (can_go_on ? State::Ready : State::Lost);
  state_.raised = state_.raised.or_else(raised);
}

/// Returns whether it waits at a `yield` from which it can go on.
bool Containers::run_body(Generator& generator, const Consumer& consume) {
  Frame& frame = *generator.frame;
  const Node& body = frame.function->node->last();
  running_.push_back(&generator);
  frame.consumer = &consume;
  if (const Node* yield = std::exchange(generator.node, nullptr)) {
    const Vector<Generator*> loops = std::exchange(generator.inner, {});
    const Setting current(state_.frame, &frame);
    const Setting depth(state_.call_depth, state_.call_depth + 1);
    const Setting insisting(in_.guesses.insisting, false);
    in_.statements.resume(body, *yield, loops);
  } else {
    in_.calls.run_body(frame);
  }
  if (state_.raised == in_.variables.external("GeneratorExit"_sym)) state_.raised = {};
  frame.consumer = nullptr;
  running_.pop_back();
  return generator.node != nullptr && Statements::can_resume(body, *generator.node);
}

Generator* Containers::generator_in(const Frame& frame) const {
  const auto found = std::ranges::find(running_, &frame, &Generator::frame);
  return found == running_.end() ? nullptr : *found;
}

bool Containers::run_enumerate(Generator& generator, const Consumer& consume) {
  Generator& counted = *generator.inner.front();
  const int vague_loops = state_.vague_loops;
  return iterate(&counted, [&](Value element) {
    Value index = generator.count;
    generator.count = in_.operate(Operator::Add, index, std::int64_t{1});
    generator.open |= state_.vague_loops > vague_loops;
    const bool is_last = counted.kind != Kind::Cursor || counted.next == counted.source->items.size();
    if (generator.next++ > 0 && generator.open && is_last)
      index = in_.unknowns.last_round(index.is_constant() ? index : Value{});
    return consume(make_tuple({index, element}));
  });
}

bool Containers::run_zip(Generator& generator, const Consumer& consume) {
  for (bool first = true; !generator.inner.empty() && !in_.halted(); first = false) {
    if (in_.budget.is_spent() && !first) return false;
    Sequence* row = make_tuple({});
    for (Generator* column : generator.inner) {
      const Value element = advance(*column);
      generator.open |= column->open;
      if (element.missing()) return true;
      row->items.push_back(element);
    }
    const Setting vague(state_.vague_loops, state_.vague_loops + (generator.open ? 1 : 0));
    if (!consume(row)) break;
  }
  return true;
}

Generator* Containers::iterator(Value iterable) {
  iterable = iterated_part(iterable.settled());
  if (auto* generator = iterable.as<Generator>()) return generator;
  Sequence* source = elements(iterable);
  return make(Generator{.kind = Kind::Cursor, .open = source->open, .source = source});
}

Value Containers::advance(Generator& generator) {
  // One that could not be resumed is run to its end, and its elements are kept.
  if (generator.kind == Kind::Body && generator.state == State::Ready && generator.node == nullptr &&
      !can_always_resume(*generator.frame->function))
    generator = *iterator(elements(&generator));
  Value next;
  const Setting exact(state_.vague_loops, 0);
  iterate(&generator, [&](Value element) {
    next = element;
    generator.open |= state_.vague_loops > 0;
    return false;
  });
  return next;
}

/// What gives the elements of an instance. Anything else is returned as it is.
Value Containers::iterated_part(Value object) {
  auto* instance = object.as<Instance>();
  if (instance == nullptr) return object;
  const Value inner = in_.call_method(object, "__iter__"_sym, {}).or_else(instance->contents);
  if (!inner.missing() && !inner.is<Instance>()) return inner;
  // Its `__next__` is not run, and would have changed its counters.
  if (auto* stepped = inner.as<Instance>()) {
    for (const auto& [name, value] : Attributes(stepped->attributes)) {
      if (value.number()) stepped->attributes.set(name, doubted(value));
    }
  }
  return stand_ins(object);
}

Sequence* Containers::stand_ins(Value iterable) {
  Sequence* result = make(Sequence{.kind = Sequence::Kind::List, .open = true});
  auto* unknown = iterable.as<Unknown>();
  for (const std::int64_t index : {0, 1})
    result->items.push_back(unknown != nullptr ? in_.unknowns.item_of(*unknown, index) : in_.unknowns.anything());
  return result;
}

void Containers::refresh(Sequence& view) {
  if (view.viewed == nullptr) return;
  view.items.clear();
  view.open = view.viewed->open;
  in_.budget.charge(view.viewed->entries.size() / 4);
  for (const auto& [key, value] : view.viewed->entries) {
    if (view.part == "items"_sym) view.items.emplace_back(make_tuple({key, value}));
    else view.items.push_back(view.part == "keys"_sym ? key : value);
  }
}

Sequence* Containers::elements(Value iterable) {
  iterable = iterated_part(iterable.settled());
  if (auto* tensor = iterable.as<Tensor>()) return in_.library().rows(*tensor);
  auto* sequence = iterable.as<Sequence>();
  if (sequence != nullptr && sequence->viewed == nullptr &&
      (sequence->kind != Sequence::Kind::Set || sequence->items.size() < 2))
    return sequence;
  Sequence* result = make_list({});
  const auto text = iterable.usually().text();
  if (sequence != nullptr) {
    refresh(*sequence);
    // The order of a set is not known.
    *result = {Sequence::Kind::List, sequence->items, sequence->open || sequence->kind == Sequence::Kind::Set};
  } else if (const auto* dict = iterable.as<Dict>()) {
    in_.budget.charge(dict->entries.size() / 8);
    for (const Dict::Entry& entry : dict->entries) result->items.push_back(entry.key);
    result->open = dict->open;
  } else if (iterable.is<Generator>()) {
    const Setting exact(state_.vague_loops, 0);
    const bool is_complete = iterate(iterable, [&](Value element) {
      append(*result, element);
      return result->items.size() < Limits::kLongestSequence;
    });
    result->open |= !is_complete || result->items.size() == Limits::kLongestSequence;
  } else if (text && text->size() <= Limits::kLongestUnrolledString) {
    in_.guesses.rely_on_usual(iterable);
    result->items = characters(*text);
    result->open = iterable.is<Unknown>();
  } else {
    return stand_ins(text ? in_.unknowns.plain(in_.key_of(iterable)) : iterable);
  }
  return result;
}

}  // namespace torchvet
