#include "analyzers/limits.h"
#include "analyzers/torch/torch.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

Value save_for_backward(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  Application* application = torch.functions.application_of(arguments[0]);
  if (application == nullptr) return None{};
  application->saved = make(Sequence{.items = arguments.without_first().positional, .open = arguments.open});
  application->saved_at = in.here();
  for (const Value value : application->saved->items) {
    if (!value.usually().is_none()) torch.unknowns.as_tensor(value);
  }
  return None{};
}

Value saved_tensors(Interpreter& in, Arguments& arguments) {
  const Application* application = Torch::of(in).functions.application_of(arguments[0]);
  return application != nullptr && application->saved != nullptr ? application->saved : Value{};
}

template <Vector<Value> Application::* List>
Value mark(Interpreter& in, Arguments& arguments) {
  if (Application* application = Torch::of(in).functions.application_of(arguments[0])) {
    for (const Value value : arguments.without_first().positional)
      (application->*List).emplace_back(Torch::of(in).unknowns.as_tensor(value));
  }
  return None{};
}

void open_containers(Value value, int depth, Vector<Value>& leaves) {
  value = value.settled();
  if (depth > Limits::kContextDepth || leaves.size() > Limits::kContextValues) return;
  if (const auto* sequence = value.as<Sequence>()) {
    for (const Value element : sequence->items) open_containers(element, depth + 1, leaves);
  } else if (const auto* dict = value.as<Dict>()) {
    for (const Dict::Entry& entry : dict->entries) open_containers(entry.value, depth + 1, leaves);
  } else if (const auto* instance = value.as<Instance>();
             instance != nullptr && (instance->type->record || instance->type->name == "SimpleNamespace"_sym ||
                                     !instance->contents.missing())) {
    for (const auto& [name, field] : instance->attributes) open_containers(field, depth + 1, leaves);
    open_containers(instance->contents, depth + 1, leaves);
  } else {
    leaves.push_back(value);
    if (const auto* unknown = value.as<Unknown>()) {
      for (const auto& [key, element] : unknown->items) open_containers(element, depth + 1, leaves);
    }
  }
}

bool has_tensor(const Vector<Value>& values, Tensor* tensor) {
  return std::ranges::any_of(values, [&](Value value) { return value.settled() == Value(tensor); });
}

/// The Function that stands for a custom op has methods that were defined elsewhere.
Definition registered_method(const Class& function, Symbol name) {
  const auto* given = function.members->locals.get(name).as<Function>();
  const bool is_registered =
      given != nullptr && function.members->file->role == SourceFile::Role::Model && given->node->is(Syntax::Function);
  return is_registered ? Definition{given->node, given->enclosing} : Definition{};
}

/// The dispatcher leaves out the arguments of a custom op that have their defaults, so these need no gradient.
std::size_t count_optional_inputs(const Class& function) {
  const Node* forward = registered_method(function, "forward"_sym).node;
  const auto has_default = [](const Node& parameter) { return ast::Parameter(parameter).default_value().present(); };
  return forward == nullptr
             ? 0
             : static_cast<std::size_t>(std::ranges::count_if(ast::Function(*forward).parameters(), has_default));
}

}  // namespace

const NativeTable& function_natives() {
  static const NativeTable table{
      {"intrinsics.apply_function",
       [](Interpreter& in, Arguments& arguments) {
         Arguments inputs = arguments.without_first();
         return arguments[0].is<Class>() ? Torch::of(in).functions.apply(*arguments[0].as<Class>(), inputs) : Value{};
       }},
      {"intrinsics.save_for_backward", save_for_backward},
      {"intrinsics.saved_tensors", saved_tensors},
      {"intrinsics.mark_dirty", mark<&Application::dirty>},
      {"intrinsics.mark_non_differentiable", mark<&Application::constant>},
  };
  return table;
}

Application* Functions::application_of(Value context) {
  const auto found =
      std::ranges::find(applications.rbegin(), applications.rend(), context.as<Instance>(), &Application::context);
  return found == applications.rend() ? nullptr : *found;
}

Value Functions::apply(Class& function, Arguments& arguments) {
  if (in_.budget.is_spent() || in_.objects.class_member(function, "forward"_sym).missing()) return {};
  Application& application = *applications.emplace_back(
      make(Application{.function = &function,
                       .context = in_.objects.allocate(torch_.model_class("torch_autograd", "FunctionCtx"_sym)),
                       .site = in_.here(),
                       .forward = books_.forward,

                       .inputs = arguments,
                       .optional_inputs = count_optional_inputs(function)}));
  GraphNode* node = books_.new_node();
  Gradient gradient{.assumed = arguments.open && books_.grad_mode ? application.site->key : 0};
  Sequence* needs = make(Sequence{.open = arguments.open});
  for (const Value input : arguments.positional) {
    const Gradient own = torch_.link(*node, input);
    const auto* unknown = input.settled().as<Unknown>();
    const bool may_need = unknown != nullptr && unknown->origin != Origin::Plain && books_.grad_mode;
    gradient.include(
        may_need && !own.needed() && unknown->origin == Origin::Argument ? Gradient{.assumed = unknown->key} : own);
    needs->items.push_back(may_need || (own.needed() && !own.certain)
                               ? in_.unknowns.plain(mix(in_.key_of(input), "needs_input_grad"_sym), true)
                               : own.needed());
  }
  application.context->attributes.set("needs_input_grad"_sym, needs);
  application.may_train =
      books_.grad_mode && (gradient.needed() || gradient.is_open || application.site->node->is(Syntax::Class));

  Value result;
  {
    const Setting mode(books_.grad_mode, false);
    const Setting current(books_.application, &application);
    const Value setup = in_.objects.find_attribute(&function, "setup_context"_sym);
    Arguments given = arguments;
    if (setup.missing()) given.positional.insert(given.positional.begin(), application.context);
    result = in_.call(in_.objects.attribute(&function, "forward"_sym), given);
    if (!setup.missing())
      in_.call(setup, {application.context, make(Sequence{.items = arguments.positional, .open = true}), result});
  }
  application.phase = Application::Phase::Waiting;
  for (Application::Stored& stored : application.stored)
    open_containers(application.context->attributes.get(stored.name), 0, stored.values);
  node->application = &application;
  result = wrap_outputs(application, result, gradient.needed() ? node : nullptr, gradient);
  if (gradient.needed() && application.saved != nullptr) {
    for (const Value value : application.saved->items) {
      auto* tensor = value.settled().as<Tensor>();
      if (tensor != nullptr)
        books_.save(
            *node,
            {tensor, function.name, has_tensor(application.outputs, tensor) ? Saved::Role::Result : Saved::Role::Input},
            application.saved_at);
    }
  }
  application.finished = books_.tick();
  return result;
}

Value Functions::wrap_outputs(Application& application, Value result, GraphNode* node, Gradient gradient) {
  const auto* tuple = result.as<Sequence>();
  const bool several = tuple != nullptr && tuple->kind == Sequence::Kind::Tuple;
  application.outputs_known = several ? !tuple->open : result.is<Tensor>();
  application.outputs = several ? tuple->items : Vector<Value>{result};
  Definition definition = definition_of(*application.function, "backward"_sym);
  if (definition.node == nullptr) definition = registered_method(*application.function, "backward"_sym);
  if (definition.node != nullptr)
    application.backward_definition = make(Site{definition.enclosing->file, definition.node});
  // Something unknown is one tensor if backward takes one gradient, and else perhaps a tuple.
  const Site* backward = application.backward_definition;
  const ast::Nodes parameters = backward != nullptr ? ast::Function(*backward->node).parameters() : ast::Nodes{};
  if (!several && parameters.size() == 2 && parameters.back().op == Operator::None) torch_.unknowns.as_tensor(result);

  Vector<Value> returned = application.outputs;
  for (Value& value : returned) {
    if (auto* unknown = value.settled().as<Unknown>();
        unknown != nullptr && unknown->origin == Origin::Result && node != nullptr) {
      unknown->maybe_tensor.history = books_.fresh(unknown->key);
      unknown->maybe_tensor.history->node = node;
      unknown->maybe_tensor.history->gradient = gradient;
    }
    auto* tensor = value.settled().as<Tensor>();
    if (tensor == nullptr) continue;
    const bool dirty = has_tensor(application.dirty, tensor);
    if (!dirty && (has_tensor(application.inputs.positional, tensor) || tensor->requires_grad()))
      value = tensor = torch_.view_of(*tensor);
    const bool is_view = !dirty && tensor->base != nullptr;
    if (!dirty) tensor->base = nullptr;
    if (!dirty) tensor->view = View::Plain;
    if (node == nullptr || tensor->is_integral() || has_tensor(application.constant, tensor)) continue;
    tensor->owner().node = node;
    tensor->owner().gradient = gradient;
    application.differentiable.push_back(tensor);
    if (is_view) {
      tensor->view = View::FromFunction;
      tensor->origin = application.site;
      tensor->born = books_.tick();
    }
  }
  return several ? make(Sequence{.items = returned, .open = tuple->open}) : returned.front();
}

void Functions::run_backward(Application& application) {
  const Site* definition = application.backward_definition;
  if (definition == nullptr || application.phase == Application::Phase::Backward || in_.halted()) return;
  ++application.backwards;
  watch_dicts(application);
  Arguments arguments{.positional = {application.context}, .open = !application.outputs_known};
  const std::size_t count = application.outputs_known
                                ? application.outputs.size()
                                : std::max<std::size_t>(2, ast::Function(*definition->node).parameters().size()) - 1;
  for (std::size_t index = 0; index < count; ++index) {
    Tensor* gradient = books_.fresh(mix(application.site->key, index));
    gradient->dtype = DType::Float;
    application.gradients.push_back(gradient);
    arguments.positional.emplace_back(gradient);
  }
  const Setting mode(books_.grad_mode, false);
  const Setting forward(books_.forward, nullptr);
  const Setting current(books_.application, &application);
  const Setting phase(application.phase, Application::Phase::Backward);
  const Setting watch(in_.statements.watch, {definition->node});
  application.returned = in_.call(in_.objects.attribute(application.function, "backward"_sym), arguments);
  application.returned_at = in_.halted() ? nullptr : in_.statements.watch.returned_at;

  const auto* tuple = application.returned.as<Sequence>();
  const Vector<Value> returned = tuple != nullptr ? tuple->items : Vector<Value>{application.returned};
  for (std::size_t index = 0; index < returned.size() && (tuple == nullptr || !tuple->open); ++index) {
    if (returned[index].settled().is<Tensor>()) torch_.unknowns.prove_tensor(application.inputs[index]);
  }
}

/// Few runs pay for hearing of every store.
void Functions::watch_dicts(const Application& application) {
  const auto is_dict = [](const Attributes::Entry& entry) { return entry.second.settled().is<Dict>(); };
  if (std::ranges::none_of(application.context->attributes, is_dict) || std::exchange(watches_dicts_, true)) return;
  in_.events.on<Storing>([this](const Storing& store) {
    Application* running = books_.application;
    const auto* dict = store.place.holder.as<Dict>();
    if (running == nullptr || running->phase != Application::Phase::Backward || dict == nullptr ||
        !store.value.settled().is<Tensor>())
      return;
    for (const auto& [name, value] : running->context->attributes) {
      if (value.settled() == store.place.holder) posted_.push_back({running, name, dict, store.value, in_.here()});
    }
  });
}

/// What another backward or the caller has taken out again was only passed on.
void Functions::note_leftovers() {
  for (const Posted& posted : posted_) {
    if (std::ranges::count(posted.dict->entries, posted.value, &Dict::Entry::value) > 0)
      posted.application->stored.push_back({posted.name, posted.site, {posted.value}, true});
  }
}

void Functions::finish() {
  // The backwards that are tried below run in no real order, so what they leave shows nothing.
  note_leftovers();
  for (Application* application : Vector<Application*>(applications)) {
    if (application->backwards == 0) run_backward(*application);
    if (application->finished != 0 && !in_.halted()) in_.events.emit(*application);
  }
}

}  // namespace torchvet
