// backward, the modes of autograd, and the writes that the models in torch/models ask for.
#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

/// An option that is not known retains the graph, which is the choice that cannot raise a false alarm.
bool is_on(Value option) {
  return !option.missing() && (option.is<Unknown>() || Interpreter::usual_truth(option, true));
}

Value run_backward(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  torch.unknowns.as_tensor(arguments[0].is<Unknown>() && arguments.callee == "Tensor.backward"_sym ? arguments[0]
                                                                                                   : Value{});
  const bool retains =
      arguments.open || is_on(arguments.get(2, "retain_graph"_sym)) || is_on(arguments.get(3, "create_graph"_sym));
  const Value inputs = arguments.keywords.get("inputs"_sym);
  const Vector<Tensor*> wanted = torch.tensors_in(inputs);
  if (inputs.missing() || inputs.is_none() || !wanted.empty())
    torch.backward(
        torch.tensors_in(arguments.get(0, "tensors"_sym)),
        {.retains = retains,
         .inputs = wanted,
         .is_of_scalar =
             arguments.get(1, "gradient"_sym).or_else(arguments.keywords.get("grad_tensors"_sym)).missing()});
  return None{};
}

Value compute_gradients(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  const Vector<Tensor*> roots = torch.tensors_in(arguments.get(0, "outputs"_sym));
  const Value inputs = arguments.get(1, "inputs"_sym);
  const Value creates = arguments.get(4, "create_graph"_sym);
  const Vector<Tensor*> wanted = torch.tensors_in(inputs);
  if (!wanted.empty())
    torch.backward(roots, {.retains = arguments.open || is_on(creates) || is_on(arguments.get(3, "retain_graph"_sym)),
                           .accumulates = false,
                           .inputs = wanted});
  const Vector<Value> sources =
      Interpreter::usual_truth(creates, false) ? Vector<Value>(roots.begin(), roots.end()) : Vector<Value>{};
  Sequence* gradients = make(Sequence{.open = !inputs.is<Tensor>()});
  for (std::size_t count = std::max<std::size_t>(1, wanted.size()); count > 0; --count) {
    Tensor* gradient = torch.derive(sources);
    if (gradient->node != nullptr) gradient->node->is_gradient = true;
    gradient->gradient.of_gradient |= sources.empty();
    if (creates.missing() || creates.flag() == false)
      gradient->gradient.cut = torch.lineage.cut(arguments.get(0, "outputs"_sym), Cut::Kind::Gradient);
    gradients->items.emplace_back(gradient);
  }
  return gradients;
}

/// gradcheck runs backward many times over one graph.
Value check_gradients(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  const Value inputs = arguments.get(1, "inputs"_sym);
  Arguments given{inputs.is<Sequence>() ? inputs.as<Sequence>()->items : Vector<Value>{inputs}};
  const Vector<Tensor*> roots = torch.tensors_in(in.call(arguments.get(0, "func"_sym), given));
  for (int round = 0; round < 2; ++round) torch.backward(roots, {.retains = true, .accumulates = false});
  return true;
}

/// `overwrite(tensor, by_optimizer, versioned)`: a write that autograd does not record.
Value overwrite(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  if (Tensor* target = torch.unknowns.as_tensor(arguments[0])) {
    const bool by_optimizer = arguments[1].flag() == true;
    torch.overwrite({.target = target,
                     .kind = by_optimizer ? Write::Kind::Optimizer : Write::Kind::Explicit,
                     .tracked = false,
                     .versioned = Interpreter::usual_truth(arguments[2], true),
                     .needs_dense = by_optimizer});
  }
  return None{};
}

/// `torch._foreach_add_(tensors, others)` is `add_` on each.
Value for_each(Interpreter& in, Arguments& arguments) {
  const std::string_view path = spelling(arguments.callee);
  const Symbol name = intern(path.substr(std::string_view("torch._foreach_").size()));
  Sequence* results = make(*in.containers.elements(arguments[0]));
  for (std::size_t index = 0; index < results->items.size(); ++index) {
    Arguments one = arguments.without_first();
    for (Value& operand : one.positional)
      operand = operand.is<Sequence>() ? in.containers.item(operand, count_value(index)) : operand;
    results->items[index] = in.call(in.objects.attribute(results->items[index], name), one);
  }
  return results;
}

Value exchange_saving(Interpreter& in, Arguments& arguments) {
  const auto wanted = static_cast<Books::Saving>(std::clamp<std::int64_t>(arguments[0].integer().value_or(0), 0, 2));
  return static_cast<std::int64_t>(std::exchange(Torch::of(in).books.saving, wanted));
}

Value recompute_since(Interpreter& in, Arguments& arguments) {
  Torch::of(in).books.recompute_since(static_cast<Time>(arguments[0].integer().value_or(0)));
  return None{};
}

/// What a Module with a full backward hook passes on in place of each tensor.
Value hooked_view(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  auto* source = arguments[0].as<Tensor>();
  return source != nullptr && source->requires_grad() && torch.books.grad_mode ? torch.view_of(*source, View::FromHook)
                                                                               : arguments[0];
}

Value hooks_of(Interpreter& /*in*/, Arguments& arguments) {
  GraphNode* node = arguments[0].is<Tensor>() ? Books::edge_to(*arguments[0].as<Tensor>()) : nullptr;
  if (node == nullptr) return make_list({});
  if (node->hooks == nullptr) node->hooks = make_list({});
  return node->hooks;
}

/// `keep_input(result, inputs, time)`: a checkpoint saves its inputs as they were when it began.
Value keep_input(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  auto* result = arguments[0].as<Tensor>();
  for (const Tensor* input : torch.tensors_in(arguments[1])) {
    GraphNode* node = result != nullptr ? result->owner().node : nullptr;
    const auto began = static_cast<Time>(arguments[2].integer().value_or(0));
    if (node == nullptr || node->time < began || torch.books.saving == Books::Saving::Copied) break;
    torch.books.save(*node, {input, "checkpoint"_sym}, in.here());
    node->saved.back().time = began;
  }
  return None{};
}

/// A reentrant checkpoint does not look into containers for its inputs.
bool may_pass_gradient(Value input) {
  input = input.settled();
  if (const auto* tensor = input.as<Tensor>()) return tensor->requires_grad() || tensor->owner().gradient.is_open;
  return input.is<Unknown>() && input.as<Unknown>()->origin != Unknown::Origin::Plain;
}

/// `nest_backward(result, inputs, time, keywords)`. Keywords that are not known may ask for the other kind of
/// checkpoint.
Value nest_backward(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  const Vector<Tensor*> inputs = torch.tensors_in(arguments[1]);
  const auto* keywords = arguments[3].as<Dict>();
  const auto* given = arguments[1].as<Sequence>();
  if (keywords == nullptr || keywords->open || given == nullptr) return None{};
  const auto began = static_cast<Time>(arguments[2].integer().value_or(0));
  if (std::ranges::any_of(inputs, &Tensor::requires_grad))
    torch.books.nest_backward(torch.tensors_in(arguments[0]), inputs, began, in.here());
  if (!given->open && std::ranges::none_of(given->items, may_pass_gradient))
    in.events.emit(CheckpointCut{torch.tensors_in(arguments[0]), began, *in.here()});
  return None{};
}

/// `beyond(value, leaves)`: the value, or None if its history leads to nothing but those leaves.
Value beyond(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  const Vector<Tensor*> leaves = torch.tensors_in(arguments[1]);
  Vector<const GraphNode*> start;
  for (Tensor* tensor : torch.tensors_in(arguments[0])) start.push_back(Books::edge_to(*tensor));
  const auto is_given = [&](const GraphNode* source) { return std::ranges::count(leaves, source->leaf) > 0; };
  return std::ranges::all_of(Books::sources_of(start), is_given) ? Value(None{}) : arguments[0];
}

}  // namespace

const NativeTable& autograd_natives() {
  static const NativeTable table{
      {"Tensor.backward torch.autograd.backward", run_backward},
      {"torch.autograd.grad", compute_gradients},
      {"torch.autograd.gradcheck torch.autograd.gradgradcheck", check_gradients},
      {"torch._foreach_add_ torch._foreach_sub_ torch._foreach_mul_ torch._foreach_div_ torch._foreach_lerp_ "
       "torch._foreach_copy_ torch._foreach_zero_ torch._foreach_addcmul_ torch._foreach_addcdiv_ torch._foreach_sqrt_ "
       "torch._foreach_neg_ torch._foreach_abs_ torch._foreach_exp_ torch._foreach_pow_ torch._foreach_sign_ "
       "torch._foreach_reciprocal_ torch._foreach_clamp_min_ torch._foreach_clamp_max_",
       for_each},
      {"torch.is_grad_enabled",
       [](Interpreter& in, Arguments& /*arguments*/) -> Value { return Torch::of(in).books.grad_mode; }},
      {"torch.is_inference_mode_enabled",
       [](Interpreter& in, Arguments& /*arguments*/) -> Value { return Torch::of(in).books.inference_mode; }},
      {"torch.is_autocast_enabled",
       [](Interpreter& in, Arguments& /*arguments*/) -> Value { return Torch::of(in).autocast; }},
      {"torch.jit.is_scripting torch.jit.is_tracing torch.onnx.is_in_onnx_export torch._C._get_tracing_state "
       "torch.compiler.is_compiling torch.compiler.is_exporting torch.compiler.is_dynamo_compiling "
       "torch._dynamo.is_compiling torch.overrides.has_torch_function",
       [](Interpreter& /*in*/, Arguments& /*arguments*/) -> Value { return false; }},
      {"torch.get_rng_state torch.cuda.get_rng_state torch.random.get_rng_state torch.Size torch.finfo torch.iinfo "
       "torch.get_default_dtype torch.distributed.get_rank torch.distributed.get_world_size "
       "torch.cuda.get_device_capability torch.cuda.get_device_properties torch.cuda.device_count "
       "torch.cuda.mem_get_info",
       [](Interpreter& in, Arguments& arguments) {
         return in.unknowns.plain(mix(in.key_of(arguments[0]), arguments.callee));
       }},
      {"intrinsics.exchange_grad_mode",
       [](Interpreter& in, Arguments& arguments) -> Value {
         return std::exchange(Torch::of(in).books.grad_mode, in.truth(arguments[0]));
       }},
      {"intrinsics.exchange_inference_mode",
       [](Interpreter& in, Arguments& arguments) -> Value {
         return std::exchange(Torch::of(in).books.inference_mode, in.truth(arguments[0]));
       }},
      {"intrinsics.exchange_autocast",
       [](Interpreter& in, Arguments& arguments) -> Value {
         return std::exchange(Torch::of(in).autocast, Interpreter::usual_truth(arguments[0], true));
       }},
      {"intrinsics.exchange_saving", exchange_saving},
      {"intrinsics.now",
       [](Interpreter& in, Arguments& /*arguments*/) -> Value { return std::int64_t{Torch::of(in).books.tick()}; }},
      {"intrinsics.recompute_since", recompute_since},
      {"intrinsics.keep_input", keep_input},
      {"intrinsics.nest_backward", nest_backward},
      {"intrinsics.beyond", beyond},
      {"intrinsics.hooked_view", hooked_view},
      {"intrinsics.hooks_of", hooks_of},
      {"intrinsics.overwrite", overwrite},
      {"intrinsics.has_grad",
       [](Interpreter& /*in*/, Arguments& arguments) -> Value {
         return arguments[0].is<Tensor>() && arguments[0].as<Tensor>()->grad != nullptr;
       }},
      {"intrinsics.shares_storage",
       [](Interpreter& in, Arguments& arguments) -> Value {
         const Vector<Tensor*> found = Torch::of(in).tensors_in(arguments[0]);
         return arguments[1].is<Tensor>() &&
                std::ranges::find(found, arguments[1].as<Tensor>()->storage, &Tensor::storage) != found.end();
       }},
      {"intrinsics.finish",
       [](Interpreter& in, Arguments& arguments) -> Value {
         return arguments[0].is<Generator>() ? in.containers.elements(arguments[0]) : arguments[0];
       }},
      {"intrinsics.derive",
       [](Interpreter& in, Arguments& arguments) -> Value { return Torch::of(in).derive(arguments.positional); }},
  };
  return table;
}

}  // namespace torchvet
