#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"
#include "analyzers/program/notebook.h"
#include "grammar/views.h"

namespace torchvet {

Interpreter::Flow Interpreter::execute(const Node& statement) {
  ++steps_;
  if (Arena::size() > Limits::kRunBytes) hard_limit_ = 0;
  if (halted() || nesting_ > Limits::kNesting) return Flow::Return;
  const Setting nested(nesting_, nesting_ + 1);
  frame_->at = &statement;
  if (frame_->file == &path_.home && path_.effects.may_write(statement)) path_.experience.ran.insert(&statement);
  if (&statement == breakpoint.statement && !breakpoint.is_after) breakpoint.visit();
  const Flow flow = dispatch(statement);
  if (&statement == breakpoint.statement && breakpoint.is_after) breakpoint.visit();
  return halted() ? Flow::Return : flow;
}

Interpreter::Flow Interpreter::dispatch(const Node& statement) {
  switch (statement.kind) {
    case Syntax::Block:
      if (const auto& notebook = frame_->outline->notebook; notebook != nullptr && &statement == &notebook->body)
        return run_cells();
      for (const Node& inner : statement.children()) {
        if (const Flow flow = execute(inner); flow != Flow::Next) return flow;
      }
      break;
    case Syntax::Expression: evaluate(ast::Expression(statement).value()); break;
    case Syntax::Assign:
    case Syntax::Annotated: {
      const ast::Assignment assignment(statement);
      if (!assignment.value().present()) break;
      const Value value = evaluate(assignment.value());
      for (const Node& target : assignment.targets()) assign(target, value, statement);
      break;
    }
    case Syntax::Augmented: augment(statement); break;
    case Syntax::Return:
      frame_->result = evaluate(ast::Return(statement).value());
      frame_->at = &statement;
      frame_->result = kept(frame_->result);
      if (watch.function != nullptr && frame_->function != nullptr && frame_->function->node == watch.function)
        watch.returned_at = here();
      return Flow::Return;
    case Syntax::Delete:
      for (const Node& target : statement.children()) remove(target);
      break;
    case Syntax::Break: return Flow::Break;
    case Syntax::Continue: return Flow::Continue;
    case Syntax::Raise: run_raise(statement); break;
    case Syntax::Assert: {
      const Setting insisting(insisting_, true);
      test(ast::Assert(statement).test(), true);
      break;
    }
    case Syntax::Global:
    case Syntax::Nonlocal: share(statement); break;
    case Syntax::Import:
    case Syntax::ImportFrom:
      for (const Node& alias : statement.children()) {
        if (alias.name() != "*"_sym) store(bound_name(statement, alias), import_alias(statement, alias));
      }
      break;
    case Syntax::If: return run_if(statement);
    case Syntax::Match: return run_match(statement);
    case Syntax::For: return run_for(statement);
    case Syntax::While: return run_while(statement);
    case Syntax::With: return run_with(statement, 0);
    case Syntax::Try: return run_try(statement);
    case Syntax::Function: {
      Function* function = make(Function{&statement, frame_});
      if (frame_->file->language == Language::Cpp)
        function->overload = frame_->locals.get(statement.name()).as<Function>();
      store(statement.name(), decorate(statement, function));
      break;
    }
    case Syntax::Class: store(statement.name(), decorate(statement, define_class(statement))); break;
    case Syntax::Broken:
      for (const Node& name : statement.children()) store(name.name(), anything());
      break;
    default: break;
  }
  return Flow::Next;
}

void Interpreter::assign(const Node& target, Value value, const Node& statement) {
  if (halted()) return;
  if (target.is(Syntax::Name)) {
    if (statement.is(Syntax::Assign) || statement.is(Syntax::Annotated)) frame_->at = &statement;
    if (recorder != nullptr) recorder->bound(*frame_, target, value);
    const bool declares =
        frame_->file->language == Language::Python ||
        (!statement.is(Syntax::Assign) && !statement.is(Syntax::Augmented) && !ast::is_expression(statement));
    return declares ? store(target.name(), value) : assign_in_cpp(target.name(), value);
  }
  if (target.is(Syntax::Tuple) || target.is(Syntax::List)) return unpack(target, value.settled(), statement);
  if (!target.is(Syntax::Attribute) && !target.is(Syntax::Subscript)) return;
  const Value object = evaluate(ast::object_of(target));
  const Value index = target.is(Syntax::Subscript) ? evaluate(ast::Subscript(target).index()) : Value{};
  const bool whole = (statement.is(Syntax::Assign) || statement.is(Syntax::Annotated)) &&
                     &ast::Assignment(statement).target() == &target;
  frame_->at = whole ? &statement : &target;
  if (target.is(Syntax::Attribute)) set_attribute(object, target.name(), value.settled());
  else set_item(object.settled(), index, value.settled());
}

void Interpreter::unpack(const Node& targets, Value value, const Node& statement) {
  frame_->at = &targets;
  const auto star = std::ranges::find(targets.children(), Syntax::Starred, &Node::kind);
  const auto before = static_cast<std::size_t>(star - targets.children().begin());
  auto* unknown = value.as<Unknown>();
  if (before == targets.size) library_->unpacked(value, targets.size);
  const Sequence* source = unknown == nullptr ? elements(value) : nullptr;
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
             unknown_item(*unknown, count_value(index)), statement);
    } else {
      const std::size_t at = index < before ? index : items.size() - std::min(items.size(), from_end);
      // The elements of a list from a shortened loop may not be the ones that were meant, but views of one tensor are.
      const bool stands_in = source->open && source->kind == Sequence::Kind::Tuple && !items.empty();
      assign(targets[index], at < items.size() ? items[at] : (stands_in ? items.back() : anything()), statement);
    }
  }
}

void Interpreter::augment(const Node& statement) {
  const Node& target = ast::Assignment(statement).target();
  const bool named = target.is(Syntax::Name);
  if (!named && !target.is(Syntax::Attribute) && !target.is(Syntax::Subscript)) return;
  const Value object = named ? Value{} : evaluate(ast::object_of(target));
  const Value index = target.is(Syntax::Subscript) ? evaluate(ast::Subscript(target).index()) : Value{};
  frame_->at = &target;
  Value current = named ? lookup(target.name()) : Value{};
  if (!named) current = index.missing() ? attribute(object, target.name()) : item(object, index);
  const Value operand = evaluate(ast::Assignment(statement).value());
  frame_->at = &statement;
  const Value result = operate(statement.op, current.settled(), operand, true);
  if (halted()) return;
  frame_->at = &statement;
  if (named) assign(target, result, statement);
  else if (index.missing()) set_attribute(object, target.name(), result);
  else set_item(object.settled(), index, result);
}

void Interpreter::remove(const Node& target) {
  if (target.is(Syntax::Subscript)) {
    const Value object = evaluate(ast::object_of(target));
    delete_item(object, evaluate(ast::Subscript(target).index()));
  } else if (target.is(Syntax::Attribute)) {
    if (auto* instance = evaluate(ast::object_of(target)).as<Instance>()) instance->attributes.erase(target.name());
  } else if (target.is(Syntax::Tuple)) {
    for (const Node& part : target.children()) remove(part);
  }
}

Interpreter::Flow Interpreter::run_for(const Node& statement) {
  const ast::For loop(statement);
  const Value iterable = evaluate(loop.iterable());
  Frame* const frame = frame_;
  Flow flow = Flow::Next;
  frame_->at = &loop.iterable();
  iterate(iterable, [&](Value element) {
    const Setting current(frame_, frame);
    assign(loop.target(), element, statement);
    flow = execute(loop.body());
    return flow == Flow::Next || flow == Flow::Continue;
  });
  if (flow == Flow::Return) return flow;
  return flow == Flow::Break ? Flow::Next : execute(loop.otherwise());
}

Interpreter::Flow Interpreter::run_while(const Node& statement) {
  const ast::Branch loop(statement);
  const Setting vague(vague_loops_, vague_loops_ + 1);
  std::int64_t rounds = Limits::kLongestRange;
  for (std::int64_t round = 0; round < rounds && !(spent() && round > 0); ++round) {
    const Value condition = evaluate(loop.test());
    frame_->at = &loop.test();
    if (condition.is<Tensor>()) events.emit(ValueRead{condition, Reading::Truth});
    if (condition.is<Unknown>() || condition.is<Tensor>()) rounds = 2;
    else if (!truth(condition)) break;
    if (loop.test().is(Syntax::True)) rounds = 2;
    if (round >= rounds) break;
    const Flow flow = execute(loop.body());
    if (flow == Flow::Return) return flow;
    if (flow == Flow::Break) return Flow::Next;
  }
  return execute(loop.otherwise());
}

Interpreter::Flow Interpreter::run_with(const Node& statement, std::size_t index) {
  const Node& part = statement[index];
  if (part.is(Syntax::Block)) return execute(part);
  const ast::WithItem written(part);
  // What a test expects to raise is wrong on purpose.
  if (is_one_of(spelling(written.manager().uncalled().final_name()), "raises assertRaises assertRaisesRegex"))
    return Flow::Next;
  if (nesting_ > Limits::kNesting) return Flow::Return;
  const Setting nested(nesting_, nesting_ + 2);
  const Value manager = evaluate(written.manager());
  Frame* const frame = frame_;
  std::optional<Flow> flow;
  Value raised;
  const auto run_rest = [&](Value entered) {
    if (flow) return false;
    const Setting current(frame_, frame);
    assign(written.target(), entered, statement);
    flow = run_with(statement, index + 1);
    // The manager cleans up even after a raise.
    raised = std::exchange(raised_, {});
    return true;
  };
  frame_->at = &written.manager();
  const auto* instance = manager.as<Instance>();
  // contextlib.contextmanager wraps a generator, whose `yield` is where the block runs.
  const Value generator = instance != nullptr ? instance->attributes.get("__generator__"_sym) : Value{};
  if (generator.is<Generator>()) iterate(generator, run_rest);
  if (!flow) {
    const Value entered = call_method(manager, "__enter__"_sym, {});
    run_rest(entered.missing() ? anything() : entered);
    frame_->at = &written.manager();
    call_method(manager, "__exit__"_sym, {None{}, None{}, None{}});
  }
  events.emit(BlockLeft{written.manager()});
  raised_ = raised_.or_else(raised);
  return flow.value_or(Flow::Next);
}

Interpreter::Flow Interpreter::run_try(const Node& statement) {
  const ast::Try attempt(statement);
  Flow flow = Flow::Next;
  {
    const Setting tries(open_tries_, open_tries_ + (attempt.handlers().empty() ? 0 : 1));
    flow = execute(attempt.body());
  }
  if (raised()) {
    const Value exception = std::exchange(raised_, {});
    const auto handlers = attempt.handlers();
    // Exception classes are mostly unknown, so a handler that does not name this one may still catch it.
    const auto named = std::ranges::find_if(
        handlers, [&](const Node& handler) { return evaluate(ast::Handler(handler).type()) == exception; });
    if (handlers.empty()) {
      raised_ = exception;
    } else {
      const Node& handler = named == handlers.end() ? handlers.back() : *named;
      assign(ast::Handler(handler).target(), anything(), statement);
      flow = execute(ast::Handler(handler).body());
    }
  } else if (flow == Flow::Next) {
    flow = execute(attempt.otherwise());
  }
  if (attempt.finally().size == 0) return flow;
  const Value pending = std::exchange(raised_, {});
  const Node* const left_at = frame_->at;
  if (const Flow last = execute(attempt.finally()); last != Flow::Next) return last;
  frame_->at = left_at;
  raised_ = pending;
  return flow;
}

void Interpreter::run_raise(const Node& statement) {
  const Value exception = evaluate(ast::Raise(statement).exception().uncalled());
  if (halted()) return;
  frame_->at = &statement;
  raised_at_ = here();
  raised_ = exception;
}

}  // namespace torchvet
