#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"
#include "analyzers/program/notebook.h"
#include "grammar/views.h"

namespace torchvet {

Flow Statements::execute(const Node& statement) {
  in_.budget.charge(1);
  if (Arena::size() > Limits::kRunBytes) in_.budget.end();
  if (in_.halted() || state_.nesting > Limits::kNesting) return Flow::Return;
  const Setting nested(state_.nesting, state_.nesting + 1);
  state_.frame->at = &statement;
  in_.steering.before(statement);
  const Flow flow = dispatch(statement);
  in_.steering.after(statement);
  return in_.halted() ? Flow::Return : flow;
}

Flow Statements::dispatch(const Node& statement) {
  switch (statement.kind) {
    case Syntax::Block:
      if (const auto& notebook = state_.frame->outline->notebook; notebook != nullptr && &statement == &notebook->body)
        return run_cells();
      for (const Node& inner : statement.children()) {
        if (const Flow flow = execute(inner); flow != Flow::Next) return flow;
      }
      break;
    case Syntax::Expression: in_.evaluate(ast::Expression(statement).value()); break;
    case Syntax::Assign:
    case Syntax::Annotated: {
      const ast::Assignment assignment(statement);
      if (!assignment.value().present()) break;
      const Value value = in_.evaluate(assignment.value());
      for (const Node& target : assignment.targets()) assign(target, value, statement);
      break;
    }
    case Syntax::Augmented: augment(statement); break;
    case Syntax::Return:
      state_.frame->result = in_.evaluate(ast::Return(statement).value());
      state_.frame->at = &statement;
      state_.frame->result = in_.kept(state_.frame->result);
      if (watch.function != nullptr && state_.frame->function != nullptr &&
          state_.frame->function->node == watch.function)
        watch.returned_at = in_.here();
      return Flow::Return;
    case Syntax::Delete:
      for (const Node& target : statement.children()) remove(target);
      break;
    case Syntax::Break: return Flow::Break;
    case Syntax::Continue: return Flow::Continue;
    case Syntax::Raise: run_raise(statement); break;
    case Syntax::Assert: {
      const Setting insisting(in_.guesses.insisting, true);
      test(ast::Assert(statement).test(), true);
      break;
    }
    case Syntax::Global:
    case Syntax::Nonlocal: in_.variables.share(statement); break;
    case Syntax::Import:
    case Syntax::ImportFrom:
      for (const Node& alias : statement.children()) {
        if (alias.name() != "*"_sym)
          in_.variables.store(bound_name(statement, alias), in_.variables.import_alias(statement, alias));
      }
      break;
    case Syntax::If: return run_if(statement);
    case Syntax::Match: return run_match(statement);
    case Syntax::For: return run_for(statement);
    case Syntax::While: return run_while(statement);
    case Syntax::With: return run_with(statement, 0);
    case Syntax::Try: return run_try(statement);
    case Syntax::Function: {
      Function* function = make(Function{&statement, state_.frame});
      if (state_.frame->file->language == Language::Cpp)
        function->overload = state_.frame->locals.get(statement.name()).as<Function>();
      in_.variables.store(statement.name(), in_.calls.decorate(statement, function));
      break;
    }
    case Syntax::Class:
      in_.variables.store(statement.name(), in_.calls.decorate(statement, in_.objects.define_class(statement)));
      break;
    case Syntax::Broken:
      for (const Node& name : statement.children()) in_.variables.store(name.name(), in_.unknowns.anything());
      break;
    default: break;
  }
  return Flow::Next;
}

void Statements::assign(const Node& target, Value value, const Node& statement) {
  if (in_.halted()) return;
  if (target.is(Syntax::Name)) {
    if (statement.is(Syntax::Assign) || statement.is(Syntax::Annotated)) state_.frame->at = &statement;
    if (in_.recorder != nullptr) in_.recorder->bound(*state_.frame, target, value);
    const bool declares =
        state_.frame->file->language == Language::Python ||
        (!statement.is(Syntax::Assign) && !statement.is(Syntax::Augmented) && !ast::is_expression(statement));
    return declares ? in_.variables.store(target.name(), value) : in_.variables.assign_in_cpp(target.name(), value);
  }
  if (target.is(Syntax::Tuple) || target.is(Syntax::List)) return unpack(target, value.settled(), statement);
  if (!target.is(Syntax::Attribute) && !target.is(Syntax::Subscript)) return;
  const Value object = in_.evaluate(ast::object_of(target));
  const Value index = target.is(Syntax::Subscript) ? in_.evaluate(ast::Subscript(target).index()) : Value{};
  const bool whole = (statement.is(Syntax::Assign) || statement.is(Syntax::Annotated)) &&
                     &ast::Assignment(statement).target() == &target;
  state_.frame->at = whole ? &statement : &target;
  if (target.is(Syntax::Attribute)) in_.objects.set_attribute(object, target.name(), value.settled());
  else in_.containers.set_item(object.settled(), index, value.settled());
}

void Statements::unpack(const Node& targets, Value value, const Node& statement) {
  state_.frame->at = &targets;
  const auto star = std::ranges::find(targets.children(), Syntax::Starred, &Node::kind);
  const auto before = static_cast<std::size_t>(star - targets.children().begin());
  auto* unknown = value.as<Unknown>();
  if (before == targets.size) in_.library().unpacked(value, targets.size);
  const Sequence* source = unknown == nullptr ? in_.containers.elements(value) : nullptr;
  const Vector<Value> items = source == nullptr ? Vector<Value>{} : source->items;
  for (std::size_t index = 0; index < targets.size; ++index) {
    const std::size_t from_end = targets.size - index;
    if (index == before && source != nullptr) {
      Sequence* rest = make_list({});
      rest->open = source->open;
      for (std::size_t at = before; at + from_end <= items.size(); ++at) rest->items.push_back(items[at]);
      assign(ast::Wrapper(targets[index]).value(), rest, statement);
    } else if (unknown != nullptr) {
      assign(index == before ? ast::Wrapper(targets[index]).value() : targets[index],
             in_.unknowns.item_of(*unknown, count_value(index)), statement);
    } else {
      const std::size_t at = index < before ? index : items.size() - std::min(items.size(), from_end);
      // The elements of a list from a shortened loop may not be the ones that were meant, but views of one tensor are.
      const bool stands_in = source->open && source->kind == Sequence::Kind::Tuple && !items.empty();
      assign(targets[index], at < items.size() ? items[at] : (stands_in ? items.back() : in_.unknowns.anything()),
             statement);
    }
  }
}

void Statements::augment(const Node& statement) {
  const Node& target = ast::Assignment(statement).target();
  const bool named = target.is(Syntax::Name);
  if (!named && !target.is(Syntax::Attribute) && !target.is(Syntax::Subscript)) return;
  const Value object = named ? Value{} : in_.evaluate(ast::object_of(target));
  const Value index = target.is(Syntax::Subscript) ? in_.evaluate(ast::Subscript(target).index()) : Value{};
  state_.frame->at = &target;
  Value current = named ? in_.variables.lookup(target.name()) : Value{};
  if (!named)
    current = index.missing() ? in_.objects.attribute(object, target.name()) : in_.containers.item(object, index);
  const Value operand = in_.evaluate(ast::Assignment(statement).value());
  state_.frame->at = &statement;
  const Value result = in_.operate(statement.op, current.settled(), operand, true);
  if (in_.halted()) return;
  state_.frame->at = &statement;
  if (named) assign(target, result, statement);
  else if (index.missing()) in_.objects.set_attribute(object, target.name(), result);
  else in_.containers.set_item(object.settled(), index, result);
}

void Statements::remove(const Node& target) {
  if (target.is(Syntax::Subscript)) {
    const Value object = in_.evaluate(ast::object_of(target));
    in_.containers.delete_item(object, in_.evaluate(ast::Subscript(target).index()));
  } else if (target.is(Syntax::Attribute)) {
    if (auto* instance = in_.evaluate(ast::object_of(target)).as<Instance>()) instance->attributes.erase(target.name());
  } else if (target.is(Syntax::Tuple)) {
    for (const Node& part : target.children()) remove(part);
  }
}

Flow Statements::run_for(const Node& statement) {
  const ast::For loop(statement);
  const Value iterable = in_.evaluate(loop.iterable());
  Frame* const frame = state_.frame;
  Flow flow = Flow::Next;
  state_.frame->at = &loop.iterable();
  in_.containers.iterate(iterable, [&](Value element) {
    const Setting current(state_.frame, frame);
    assign(loop.target(), element, statement);
    flow = execute(loop.body());
    return flow == Flow::Next || flow == Flow::Continue;
  });
  if (flow == Flow::Return) return flow;
  return flow == Flow::Break ? Flow::Next : execute(loop.otherwise());
}

Flow Statements::run_while(const Node& statement) {
  const ast::Branch loop(statement);
  const Setting vague(state_.vague_loops, state_.vague_loops + 1);
  std::int64_t rounds = Limits::kLongestRange;
  for (std::int64_t round = 0; round < rounds && !(in_.budget.is_spent() && round > 0); ++round) {
    const Value condition = in_.evaluate(loop.test());
    state_.frame->at = &loop.test();
    if (condition.is<Tensor>()) in_.events.emit(ValueRead{condition, Reading::Truth});
    if (condition.is<Unknown>() || condition.is<Tensor>()) rounds = 2;
    else if (!in_.truth(condition)) break;
    if (loop.test().is(Syntax::True)) rounds = 2;
    if (round >= rounds) break;
    const Flow flow = execute(loop.body());
    if (flow == Flow::Return) return flow;
    if (flow == Flow::Break) return Flow::Next;
  }
  return execute(loop.otherwise());
}

Flow Statements::run_with(const Node& statement, std::size_t index) {
  const Node& part = statement[index];
  if (part.is(Syntax::Block)) return execute(part);
  const ast::WithItem written(part);
  // What a test expects to raise is wrong on purpose.
  if (is_one_of(spelling(written.manager().uncalled().final_name()), "raises assertRaises assertRaisesRegex"))
    return Flow::Next;
  if (state_.nesting > Limits::kNesting) return Flow::Return;
  const Setting nested(state_.nesting, state_.nesting + 2);
  const Value manager = in_.evaluate(written.manager());
  Frame* const frame = state_.frame;
  std::optional<Flow> flow;
  Value raised;
  const auto run_rest = [&](Value entered) {
    if (flow) return false;
    const Setting current(state_.frame, frame);
    assign(written.target(), entered, statement);
    flow = run_with(statement, index + 1);
    // The manager cleans up even after a raise.
    raised = std::exchange(state_.raised, {});
    return true;
  };
  state_.frame->at = &written.manager();
  const auto* instance = manager.as<Instance>();
  // contextlib.contextmanager wraps a generator, whose `yield` is where the block runs.
  const Value generator = instance != nullptr ? instance->attributes.get("__generator__"_sym) : Value{};
  if (generator.is<Generator>()) in_.containers.iterate(generator, run_rest);
  if (!flow) {
    const Value entered = in_.call_method(manager, "__enter__"_sym, {});
    run_rest(entered.missing() ? in_.unknowns.anything() : entered);
    state_.frame->at = &written.manager();
    in_.call_method(manager, "__exit__"_sym, {None{}, None{}, None{}});
  }
  in_.events.emit(BlockLeft{written.manager()});
  state_.raised = state_.raised.or_else(raised);
  return flow.value_or(Flow::Next);
}

Flow Statements::run_try(const Node& statement) {
  const ast::Try attempt(statement);
  Flow flow = Flow::Next;
  {
    const Setting tries(state_.open_tries, state_.open_tries + (attempt.handlers().empty() ? 0 : 1));
    flow = execute(attempt.body());
  }
  if (in_.raised()) {
    const Value exception = std::exchange(state_.raised, {});
    const auto handlers = attempt.handlers();
    // Exception classes are mostly unknown, so a handler that does not name this one may still catch it.
    const auto named = std::ranges::find_if(
        handlers, [&](const Node& handler) { return in_.evaluate(ast::Handler(handler).type()) == exception; });
    if (handlers.empty()) {
      state_.raised = exception;
    } else {
      const Node& handler = named == handlers.end() ? handlers.back() : *named;
      assign(ast::Handler(handler).target(), in_.unknowns.anything(), statement);
      flow = execute(ast::Handler(handler).body());
    }
  } else if (flow == Flow::Next) {
    flow = execute(attempt.otherwise());
  }
  if (attempt.finally().size == 0) return flow;
  const Value pending = std::exchange(state_.raised, {});
  const Node* const left_at = state_.frame->at;
  if (const Flow last = execute(attempt.finally()); last != Flow::Next) return last;
  state_.frame->at = left_at;
  state_.raised = pending;
  return flow;
}

void Statements::run_raise(const Node& statement) {
  const Value exception = in_.evaluate(ast::Raise(statement).exception().uncalled());
  if (in_.halted()) return;
  state_.frame->at = &statement;
  state_.raised_at = in_.here();
  state_.raised = exception;
}

}  // namespace torchvet
