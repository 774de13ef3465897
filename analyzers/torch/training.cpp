#include "analyzers/torch/training.h"

#include "analyzers/torch/module_tree.h"
#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

using Kind = GradientsUsed::Kind;

Vector<Tensor*> parameters_of_optimizer(Value optimizer) {
  const auto* known = optimizer.as<Instance>();
  return known != nullptr ? parameters_within(known->attributes.get("param_groups"_sym)) : Vector<Tensor*>{};
}

/// `hold_parameters(optimizer, parameters)`
Value hold_parameters(Interpreter& in, Arguments& arguments) {
  Training& training = Torch::of(in).training;
  const Vector<Tensor*> parameters = parameters_within(arguments[1]);
  training.use_gradients(Kind::Held, arguments[0], parameters);
  // A class of the program's own has a `step` that tells of nothing.
  const auto* optimizer = arguments[0].as<Instance>();
  if (optimizer != nullptr && optimizer->type->members->file->role != SourceFile::Role::Model)
    training.use_gradients(Kind::Handled, arguments[0], parameters);
  return None{};
}

/// `clear_gradients(actor, parameters, set_to_none)`
Value clear_gradients(Interpreter& in, Arguments& arguments) {
  const Vector<Tensor*> parameters = parameters_within(arguments[1]);
  in.budget.charge(parameters.size());
  if (Interpreter::usual_truth(arguments[2], true)) {
    for (Tensor* parameter : parameters) parameter->grad = nullptr;
  }
  Torch::of(in).training.use_gradients(Kind::Cleared, arguments[0], parameters);
  return None{};
}

/// `use_scaler(scaler, method)`
Value use_scaler(Interpreter& in, Arguments& arguments) {
  using enum ScalerUsed::Kind;
  const auto* scaler = arguments[0].as<Instance>();
  const std::string_view method = arguments[1].text().value_or("");
  if (scaler != nullptr && scaler->attributes.get("enabled"_sym).flag() != false)
    in.events.emit(
        ScalerUsed{method == "scale" ? Scale : (method == "step" ? Step : Unscale), arguments[0], *in.here()});
  return None{};
}

/// `use_replica(wrapper, is_call)`
Value use_replica(Interpreter& in, Arguments& arguments) {
  if (auto* wrapper = arguments[0].as<Instance>())
    in.events.emit(ReplicaUsed{*wrapper, arguments[1].flag() == true, *in.here()});
  return None{};
}

/// `gather_into(slots, source)`
Value gather_into(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  Cut* cut = torch.lineage.cut(arguments[1], Cut::Kind::Gather);
  for (Tensor* slot : torch.tensors_in(arguments[0])) {
    if (!slot->requires_grad()) slot->owner().gradient.cut = cut;
  }
  return None{};
}

}  // namespace

const NativeTable& training_natives() {
  static const NativeTable table{
      {"intrinsics.hold_parameters", hold_parameters},
      {"intrinsics.clear_gradients", clear_gradients},
      {"intrinsics.use_scaler", use_scaler},
      {"intrinsics.use_replica", use_replica},
      {"intrinsics.gather_into", gather_into},
      {"intrinsics.begin_step",
       [](Interpreter& in, Arguments& arguments) -> Value {
         Torch::of(in).training.use_gradients(Kind::Stepped, arguments[0], parameters_of_optimizer(arguments[0]));
         return None{};
       }},
      {"intrinsics.load_weights",
       [](Interpreter& in, Arguments& arguments) -> Value {
         Torch::of(in).training.load(arguments[0], arguments[1]);
         return None{};
       }},
  };
  return table;
}

void Training::use_gradients(Kind kind, Value actor, const Vector<Tensor*>& parameters) {
  in_.budget.note_progress();
  const Site* site = in_.here();
  for (Tensor* parameter : parameters) {
    if (kind == Kind::Held) parameter->upkeep.optimizer = site;
    parameter->upkeep.is_stepped |= kind == Kind::Stepped;
    parameter->upkeep.is_handled |= kind == Kind::Handled;
  }
  in_.events.emit(GradientsUsed{kind, actor, parameters, *site});
}

void Training::touch_gradient(Value holder, Value value) {
  if (in_.frame().file->role == SourceFile::Role::Model) return;
  auto* tensor = holder.as<Tensor>();
  use_gradients(value.is_none() && tensor != nullptr ? Kind::Cleared : Kind::Handled, holder,
                tensor != nullptr ? Vector<Tensor*>{tensor} : Vector<Tensor*>{});
}

void Training::set_mode(Value module, Value training) {
  in_.budget.note_progress();
  // A Module passes its mode on to its children, which is no call of the program's.
  for (const Frame* frame = in_.frame().calling; frame != nullptr; frame = frame->calling) {
    if (frame->function != nullptr && frame->function->node->name() == "train"_sym && frame->self != module &&
        as_module(frame->self) != nullptr)
      return;
  }
  in_.events.emit(ModeSet{module, training.flag(), *in_.here()});
}

void Training::load(Value module, Value weights) {
  const Vector<Tensor*> parameters = registered_parameters(module);
  for (Tensor* parameter : parameters) parameter->upkeep.is_loaded = true;
  in_.events.emit(WeightsUsed{torch_.tensors_in(weights), &parameters, *in_.here()});
}

bool Training::is_known_function(Symbol path, const Arguments& arguments) {
  if (!spelling(path).starts_with("torch.")) return false;
  if (is_one_of(last_name(path), "clip_grad_norm_ clip_grad_norm clip_grad_value_"))
    use_gradients(Kind::Clipped, {}, parameters_within(arguments.get(0, "parameters"_sym)));
  else if (path == "torch.save"_sym)
    in_.events.emit(WeightsUsed{torch_.tensors_in(arguments.get(0, "obj"_sym)), nullptr, *in_.here()});
  else return false;
  return true;
}

/// `UnknownNetworks` tells of steps and modes.
bool Training::is_known_method(Unknown& receiver, Symbol name, const Arguments& arguments) {
  using enum ScalerUsed::Kind;
  if (name == "zero_grad"_sym) use_gradients(Kind::Cleared, &receiver, {});
  else if (name == "load_state_dict"_sym) load(&receiver, arguments[0]);
  else if (name == "scale"_sym && arguments.size() == 1) in_.events.emit(ScalerUsed{Scale, &receiver, *in_.here()});
  else if (name == "unscale_"_sym) in_.events.emit(ScalerUsed{Unscale, &receiver, *in_.here()});
  else if (name == "step"_sym && arguments.size() == 1) in_.events.emit(ScalerUsed{Step, &receiver, *in_.here()});
  else return false;
  return true;
}

void Training::calling_unknown(Unknown& result, const Arguments& arguments) {
  if (result.origin != Unknown::Origin::Result) return;
  Unknown* callee = result.parent;
  const Symbol path = external_path(callee);
  if (path != Symbol::Empty && !spelling(path).starts_with("torch.")) {
    for (const Value source : result.sources) {
      if (result.cut == nullptr) result.cut = earlier_cut(source);
    }
  }
  Unknown* receiver = callee != nullptr && callee->origin == Unknown::Origin::Attribute ? callee->parent : nullptr;
  if (books_.forward != nullptr || is_known_function(path, arguments) ||
      (receiver != nullptr && is_known_method(*receiver, callee->name, arguments)))
    return;
  for (const Value source : result.sources) {
    // A function that a constructor gives one parameter initialises it.
    if (source.settled().is<Tensor>() && in_.constructing()) continue;
    const Vector<Tensor*> parameters = parameters_within(source);
    if (!parameters.empty() || UnknownNetworks::is_optimizer(source)) use_gradients(Kind::Handled, source, parameters);
  }
}

}  // namespace torchvet
