#include "analyzers/limits.h"
#include "analyzers/torch/module_tree.h"
#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

/// No program can spell these attributes.
Symbol mode_mark() { return "?training"_sym; }
Symbol step_mark() { return "?stepped"_sym; }
Symbol network_mark() { return "?network"_sym; }
Symbol optimizer_mark() { return "?optimizer"_sym; }

bool has_mark(const Unknown& unknown, Symbol mark) { return unknown.attributes.find(mark) != nullptr; }

/// Whether it is among the attributes of `holder`, or in the containers among them.
bool holds(Value holder, const Unknown& sought, int depth = 0) {
  if (holder.is<Unknown>() || depth > Limits::kContextDepth) return holder.as<Unknown>() == &sought;
  const auto is_within = [&](Value part) { return holds(part, sought, depth + 1); };
  if (const auto* sequence = holder.as<Sequence>()) return std::ranges::any_of(sequence->items, is_within);
  if (const auto* dict = holder.as<Dict>()) return std::ranges::any_of(dict->entries, is_within, &Dict::Entry::value);
  const auto* object = holder.as<Instance>();
  if (object == nullptr) return false;
  return depth > 0 ? is_within(object->attributes.get("_held"_sym))
                   : std::ranges::any_of(object->attributes, is_within, &Attributes::Entry::second);
}

}  // namespace

bool UnknownNetworks::is_part_of_network(const Unknown& callee) {
  const Frame* method = &in_.frame();
  while (method != nullptr && !torch_.modules.is_module(method->self)) method = method->calling;
  for (const Unknown* part = &callee; part != nullptr && part->origin != Origin::External; part = part->parent) {
    const bool is_declared = part->declared != nullptr && part->declared->derives_from(&torch_.modules.module_class());
    if (is_declared || has_mark(*part, network_mark()) || (method != nullptr && holds(method->self, *part)))
      return true;
    if (part == &callee.whole()) break;
  }
  // Such as a layer of a list that another method fills.
  const bool is_lost_part =
      callee.parent == nullptr && (callee.origin == Origin::Attribute || callee.origin == Origin::Item);
  if (method != nullptr && is_lost_part) return true;
  const bool is_given = callee.origin == Origin::Argument || callee.origin == Origin::Option;
  return is_given && torch_.assumptions.holds(Convention::NetworkArgument, callee.name);
}

Tensor* UnknownNetworks::hidden_parameter(Unknown& module) {
  module.attributes.set(network_mark(), true);
  return parameter_in(module);
}

Tensor* UnknownNetworks::parameter_in(Unknown& module) {
  if (auto* known = module.attributes.get(parameter_mark()).as<Tensor>()) return known;
  Tensor* parameter = hidden_parameters_.emplace_back(torch_.make_parameter(nullptr, true));
  parameter->origin = nullptr;
  return module.attributes.set(parameter_mark(), parameter).as<Tensor>();
}

bool UnknownNetworks::call(Unknown& network, GraphNode& node, Value input, bool input_needs_grad) {
  Tensor* parameter = parameter_in(network);
  bool trains = false;
  for (Tensor* part : registered_parameters(&network)) trains |= torch_.link(node, part).needed();
  if (!books_.grad_mode || (!trains && !input_needs_grad)) return trains;
  // A single layer saves its weight only for the gradient of its input. One with several always saves some.
  if ((input_needs_grad && has_mark(network, network_mark())) || torch_.assumptions.supposes(Supposition::NetworkSaves))
    books_.save(node, {parameter, network.name, Saved::Role::State}, in_.here());
  const auto* given = input.as<Tensor>();
  if (trains && given != nullptr && !torch_.autocast && torch_.assumptions.supposes(Supposition::NetworkSaves))
    books_.save(node, {given, network.name}, in_.here());
  return trains;
}

Vector<Tensor*> UnknownNetworks::parameters_of(const Unknown& optimizer) {
  Vector<Tensor*> parameters;
  for (const Value given : optimizer.origin == Origin::Result ? optimizer.sources : Vector<Value>{})
    std::ranges::copy_if(torch_.tensors_in(given), std::back_inserter(parameters), &Tensor::parameter);
  // Others have a `step` too, such as a scheduler and an environment.
  if (!parameters.empty() || !has_mark(optimizer, optimizer_mark())) return parameters;
  for (const Value given : optimizer.origin == Origin::Result ? optimizer.sources : Vector<Value>{}) {
    if (torch_.modules.is_module(given))
      std::ranges::copy(torch_.tensors_in(in_.call_method(given, "parameters"_sym, {})),
                        std::back_inserter(parameters));
  }
  if (parameters.empty()) {
    std::ranges::copy_if(hidden_parameters_, std::back_inserter(parameters),
                         [](const Tensor* one) { return one->grad != nullptr; });
    if (parameters.size() > 1) parameters.clear();
  }
  return !parameters.empty() && torch_.assumptions.supposes(Supposition::OptimizerSteps) ? parameters
                                                                                         : Vector<Tensor*>{};
}

bool UnknownNetworks::is_optimizer(Value value) {
  const auto* unknown = value.settled().as<Unknown>();
  return unknown != nullptr && (has_mark(*unknown, optimizer_mark()) || has_mark(*unknown, step_mark()));
}

void UnknownNetworks::note_mode(Unknown& network, const GraphNode* node) {
  if (const auto training = network.attributes.get(mode_mark()).or_else(true).flag())
    in_.events.emit(ModalLayerUsed{&network, *training, node, *in_.here()});
}

Value UnknownNetworks::state_of(Unknown& network) {
  Tensor& parameter = *parameter_in(network);
  Tensor* entry = torch_.lineage.detached(parameter, books_.detach(parameter, parameter.key));
  return make(Dict{.entries = {{in_.unknowns.plain(mix(network.key, "state_dict"_sym)), entry}}, .open = true});
}

void UnknownNetworks::step(Unknown& optimizer, bool has_closure) {
  const Vector<Tensor*> parameters = parameters_of(optimizer);
  optimizer.attributes.set(step_mark(), true);
  torch_.training.use_gradients(has_closure ? GradientsUsed::Kind::Handled : GradientsUsed::Kind::Stepped, &optimizer,
                                parameters);
  for (Tensor* parameter : parameters) {
    if (parameter->grad != nullptr)
      torch_.overwrite({.target = parameter, .kind = Write::Kind::Optimizer, .tracked = false});
  }
}

Value UnknownNetworks::call_method(Unknown& receiver, Symbol name, Arguments& arguments) {
  const std::string_view text = spelling(name);
  if (is_one_of(text, "train eval") && arguments.size() == 0) receiver.attributes.set(network_mark(), true);
  if (is_one_of(text, "train eval") && arguments.size() <= 1) {
    const Value training = text == "train" ? arguments.get(0, "mode"_sym).or_else(true) : Value(false);
    torch_.training.set_mode(&receiver, receiver.attributes.set(mode_mark(), training));
  }
  if (text == "state_dict" && has_mark(receiver, network_mark())) return state_of(receiver);
  if (text == "zero_grad") receiver.attributes.set(optimizer_mark(), true);
  if (text == "step") {
    // A scaler is given the optimizer that it steps.
    const Value stepped = arguments[0].or_else(&receiver);
    const auto* known = stepped.as<Instance>();
    if (auto* optimizer = stepped.as<Unknown>())
      step(*optimizer, arguments.keywords.begin() != arguments.keywords.end());
    else if (known != nullptr && known->attributes.find("param_groups"_sym) != nullptr)
      return in_.call_method(stepped, name, {});
    else torch_.training.use_gradients(GradientsUsed::Kind::Handled, &receiver, {});
    return {};
  }
  if (text == "requires_grad_" && history_of(receiver) == nullptr && receiver.origin != Origin::Argument) {
    torch_.set_requires_grad(*hidden_parameter(receiver), arguments.get(0, "requires_grad"_sym).or_else(true));
    return &receiver;
  }
  if (!is_one_of(text, "parameters named_parameters")) return {};
  hidden_parameter(receiver);
  auto* listed = make(Sequence{.kind = Sequence::Kind::List, .open = true});
  for (Tensor* parameter : registered_parameters(&receiver)) {
    const Value key = in_.unknowns.plain(mix(mix(receiver.key, name), Key{listed->items.size()}));
    listed->items.push_back(text == "parameters" ? Value(parameter) : make_tuple({key, parameter}));
  }
  return listed;
}

}  // namespace torchvet
