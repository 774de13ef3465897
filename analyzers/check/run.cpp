#include "analyzers/check/run.h"

#include "analyzers/limits.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

bool has_decorator(const Node& function, Symbol name) {
  return std::ranges::any_of(function[0].children(),
                             [&](const Node& decorator) { return decorator.final_name() == name; });
}

class Runner {
 public:
  Runner(Interpreter& in, Torch& torch, const EntryPoint& entry) : in_(in), torch_(torch), entry_(entry) {}

  void run() {
    if (const SourceFile& home = in_.path().home; entry_.kind == EntryPoint::Kind::Script) {
      torch_.assumptions.all_on_host = !mentions(home.text, {"cuda", "device", "ccelerat"});
      return in_.run_module(home);
    }
    auto* type = entry_.type != nullptr ? in_.define(*entry_.type).as<Class>() : nullptr;
    if (entry_.type != nullptr && type == nullptr) return;
    in_.within(in_.frame(), entry_.type != nullptr ? *entry_.type : *entry_.function, [&] {
      if (entry_.kind == EntryPoint::Kind::Function) run_function(type);
      else if (type->derives_from(&torch_.function_class())) apply(*type);
      else if (type->derives_from(&torch_.module_class())) train(construct(*type));
      return Value{};
    });
  }

  bool trained_module = false;

 private:
  /// An unknown for each parameter after the first `skipped`.
  Arguments unknown_arguments(Definition definition, std::size_t skipped, Origin origin) {
    Arguments arguments;
    if (definition.node == nullptr) return arguments;
    for (const Node& parameter : (*definition.node)[1].children()) {
      const auto value = [&] {
        return in_.unknown_parameter(*definition.enclosing, *definition.node, parameter, origin);
      };
      if (parameter.op == Operator::None && skipped > 0) --skipped;
      else if (parameter.op == Operator::None) arguments.positional.push_back(value());
      else if (parameter.op == Operator::KeywordOnly) arguments.keywords.set(parameter.name(), value());
    }
    return arguments;
  }

  /// An option such as `config` is often annotated in only some of a file's constructors.
  void borrow_annotation(Unknown& option) {
    const Outline& outline = *in_.frame().outline;
    for (const Node& type : outline.tree.root().children()) {
      const auto* constructor = type.is(Syntax::Class) ? outline.scope(type.last()).find("__init__"_sym) : nullptr;
      if (constructor == nullptr || !constructor->front().statement->is(Syntax::Function)) continue;
      for (const Node& parameter : (*constructor->front().statement)[1].children()) {
        if (parameter.name() != option.name || !parameter[0].is(Syntax::Name)) continue;
        option.declared = in_.evaluate_in(in_.frame(), parameter[0]).as<Class>();
        return;
      }
    }
  }

  void borrow_arguments(const Node& call, const Node& constructor, Arguments& arguments) {
    const auto parameters = constructor[1].children();
    for (std::size_t index = 1; index < call.size && !call[index].is(Syntax::Starred); ++index) {
      const bool by_name = call[index].is(Syntax::Keyword);
      const Node& value = by_name ? call[index][0] : call[index];
      if (!is_static(value, *in_.frame().outline)) continue;
      const auto position =
          by_name ? static_cast<std::size_t>(std::ranges::find(parameters, call[index].name(), &Node::name) -
                                             parameters.begin())
                  : index;
      if (position >= 1 && position <= arguments.size())
        arguments.positional[position - 1] = in_.evaluate_in(in_.frame(), value);
      else if (by_name) arguments.keywords.set(call[index].name(), in_.evaluate_in(in_.frame(), value));
    }
  }

  Value construct(Class& type) {
    const Definition constructor = definition_of(type, "__init__"_sym);
    const bool own = constructor.node != nullptr && constructor.enclosing->file->role != SourceFile::Role::Model;
    Arguments arguments = own ? unknown_arguments(constructor, 1, Origin::Option) : Arguments{.open = true};
    for (const Value argument : arguments.positional) {
      auto* option = argument.as<Unknown>();
      if (option != nullptr && option->origin == Origin::Option && option->declared == nullptr)
        borrow_annotation(*option);
    }
    if (own && entry_.construction != nullptr) borrow_arguments(*entry_.construction, *constructor.node, arguments);
    return in_.call(&type, arguments);
  }

  /// Code that runs its own backward is given data; other code may be given anything that trains.
  void assume_for(Definition definition, bool model_inputs) {
    const bool runs_backward = definition.node != nullptr &&
                               mentions(definition.node->range.in(definition.enclosing->file->text), {"backward("});
    torch_.assumptions = {model_inputs, !runs_backward};
  }

  void assume_backward(Value result) {
    if (!torch_.books.ran_backward) torch_.backward(torch_.tensors_in(result), {.assumed = true});
  }

  void train(Value module) {
    if (!torch_.is_module(module)) return;
    trained_module = true;
    const Class& type = *module.as<Instance>()->type;
    const Definition step = definition_of(type, "training_step"_sym);
    const Definition forward = step.node != nullptr ? step : definition_of(type, "forward"_sym);
    assume_for(forward, step.node == nullptr);
    torch_.assumptions.need_grad &= step.node == nullptr;
    // State that one step keeps can only fail in the next.
    for (int round = 0; round < 2 && !in_.halted(); ++round) {
      Arguments arguments = unknown_arguments(forward, 1, Origin::Argument);
      if (arguments.size() == 0) arguments.positional.push_back(in_.unknown(Origin::Argument, 1, "input"_sym));
      torch_.assumptions.first_input = arguments.positional.front();
      assume_backward(in_.call(step.node != nullptr ? in_.attribute(module, "training_step"_sym) : module, arguments));
      if ((!torch_.kept_history && !torch_.books.ran_backward) || in_.spent()) break;
    }
  }

  void apply(Class& function) {
    const Definition forward = definition_of(function, "forward"_sym);
    if (forward.node == nullptr) return;
    const std::size_t skipped = (definition_of(function, "setup_context"_sym).node == nullptr ? 1 : 0) +
                                (has_decorator(*forward.node, "classmethod"_sym) ? 1 : 0);
    Arguments arguments = unknown_arguments(forward, skipped, Origin::Argument);
    const auto parameters = (*forward.node)[1].children();
    arguments.open = std::ranges::find(parameters, Operator::Variadic, &Node::op) != parameters.end();
    const std::size_t first = torch_.applications.size();
    torch_.assumptions.model_inputs = true;
    const Value result = torch_.apply_function(function, arguments);
    if (torch_.applications.size() == first) return;
    torch_.applications[first]->optional_inputs =
        static_cast<std::size_t>(std::ranges::count_if(parameters, [](const Node& p) { return p[1].present(); }));
    assume_backward(result);
  }

  void run_function(Class* type) {
    const Node& function = *entry_.function;
    const bool is_static = type == nullptr || has_decorator(function, "staticmethod"_sym);
    const Definition definition{&function, type != nullptr ? type->members : &in_.frame()};
    const Value self = is_static || has_decorator(function, "classmethod"_sym) ? type : construct(*type);
    if (function.name() == "__init__"_sym) return;
    assume_for(definition, false);
    torch_.assumptions.need_grad &= !entry_.given_data;
    Arguments arguments = unknown_arguments(definition, is_static ? 0 : 1, Origin::Argument);
    const Value callee = type != nullptr ? in_.attribute(self, function.name()) : in_.define(function);
    const Value result = has_decorator(function, "property"_sym) ? callee : in_.call(callee, arguments);
    if (type == nullptr && torch_.is_module(result) && !torch_.books.ran_backward) train(result);
    else assume_backward(result.is<Generator>() ? in_.elements(result) : result);
  }

  Interpreter& in_;
  Torch& torch_;
  const EntryPoint& entry_;
};

}  // namespace

Outcome run_entry_point(Program& program, const EntryPoint& entry, Path& path, Trace* trace) {
  const Arena arena;
  CandidateCollector collector(path);
  Interpreter interpreter(program, path,
                          entry.kind == EntryPoint::Kind::Script ? Limits::kScriptSteps : Limits::kRunSteps);
  Torch torch(interpreter, collector);
  bool reached = false;
  interpreter.breakpoint = trace != nullptr ? trace->statement : nullptr;
  interpreter.on_breakpoint = [&] {
    reached = true;
    trace->observe(path.home, entry, interpreter, torch.books.grad_mode);
  };
  Runner runner(interpreter, torch, entry);
  runner.run();
  Outcome outcome{.ran_backward = torch.books.ran_backward,
                  .raised = interpreter.raised(),
                  .applied_function = !torch.applications.empty(),
                  .trained_module = runner.trained_module};
  if (trace != nullptr && (reached || &path.home == &trace->file)) {
    if (outcome.raised && interpreter.raised_at() != nullptr)
      trace->note(path.home, entry, "a run ended at the `raise` at " + describe_site(*interpreter.raised_at()));
    if (interpreter.spent())
      trace->note(path.home, entry, "a run spent its budget, and did not follow the calls after that");
  }
  torch.finish_applications();
  collector.only_repeats = true;
  torch.repeat_changes();
  outcome.candidates = std::move(collector.candidates);
  outcome.writes = std::move(collector.writes);
  outcome.module_uses = std::move(torch.module_uses);
  outcome.steps = interpreter.steps();
  outcome.wrote_at_home = collector.wrote_at_home;
  outcome.guesses_before_write = collector.guesses_before_write;
  return outcome;
}

}  // namespace torchvet
