#include "analyzers/interpreter/gap.h"
#include "analyzers/limits.h"
#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

/// Methods that neither NumPy, Python's containers nor Modules have.
constexpr Words kTensorOnly =
    "view view_as unsqueeze permute contiguous detach clone expand expand_as masked_fill numel chunk unbind type_as "
    "narrow "
    "clamp clamp_min clamp_max index_select gather new_zeros new_ones new_empty new_full new_tensor repeat_interleave "
    "unflatten long bmm mm matmul topk";
/// In a capture, whatever has these is taken for a tensor.
constexpr Words kReadInCapture = "item tolist cpu nonzero masked_select unique";
/// Methods of a Module that return it.
constexpr Words kReturnsModule = "to cuda eval train share_memory";

/// The lesson that the argument with this key needs no gradient.
Key gradless(Key argument) { return mix(argument, "gradless"_sym); }

bool may_be_tensor(const Unknown* unknown) {
  return unknown != nullptr && unknown->origin != Origin::Plain && unknown->origin != Origin::External;
}

/// What has to be a tensor if the result of this arithmetic is one: its only operand that may be. Else null.
Unknown* only_operand(const Unknown& result) {
  if (result.origin != Origin::Arithmetic) return nullptr;
  auto* left = result.sources.front().as<Unknown>();
  auto* right = result.sources.back().as<Unknown>();
  if (may_be_tensor(left) && may_be_tensor(right)) return left == right ? left : nullptr;
  return may_be_tensor(left) ? left : right;
}

/// Whether the running function has it as a parameter that is annotated with a class of the program.
bool is_annotated_as_object(Interpreter& in, const Unknown& value) {
  const Frame& frame = in.frame();
  for (const Node& parameter : frame.function != nullptr ? frame.function->parameters().children() : ast::Nodes{}) {
    const Node& annotation = ast::Parameter(parameter).annotation();
    if (frame.locals.get(parameter.name()).as<Unknown>() != &value ||
        !(annotation.is(Syntax::Name) || annotation.is(Syntax::String)))
      continue;
    const Symbol name =
        annotation.is(Syntax::Name) ? annotation.name() : intern(frame.outline->tree.strings[annotation.value]);
    const auto* type = in.variables.member(in.variables.module(*frame.file), name).as<Class>();
    return type != nullptr && !type->open;
  }
  return false;
}

bool has_slices(Value index) {
  const auto* tuple = index.as<Sequence>();
  return tuple != nullptr &&
         std::ranges::any_of(tuple->items, [](Value part) { return part.is<Slice>() || part.is_none(); });
}

}  // namespace

bool is_tensor_only(std::string_view method) { return kTensorOnly.has(method); }

bool is_mask(Assumptions& assumptions, Value value, int depth) {
  const auto* tensor = value.settled().as<Tensor>();
  if (tensor != nullptr && tensor->dtype != DType::Unknown) return tensor->dtype == DType::Bool;
  const Unknown* unknown = tensor != nullptr ? tensor->storage->unknown : value.as<Unknown>();
  // As in `~mask` and `first_mask & second_mask`.
  if (unknown != nullptr && unknown->origin == Origin::Arithmetic)
    return depth < Limits::kMaskDepth &&
           std::ranges::all_of(
               unknown->sources,
               [&](Value operand) { return operand.missing() || is_mask(assumptions, operand, depth + 1); });
  return unknown != nullptr && unknown->origin != Origin::Plain && assumptions.holds(Convention::Mask, unknown->name);
}

UnknownTensors::UnknownTensors(Torch& torch, Interpreter& in, Books& books)
    : networks(torch, in, books), torch_(torch), in_(in), books_(books) {
  // Code that builds an unknown layer hardly builds one that does nothing.
  in.events.on<Guessing>([](const Guessing& event) {
    const auto* type = event.test.test.implies.as<Class>();
    const Unknown* subject = event.test.parent;
    if (type != nullptr && type->name == "Identity"_sym && subject != nullptr &&
        subject->whole().origin == Origin::Result)
      event.outcome = false;
  });
  // A tensor was only assumed to be of floats if the run has taken the branch for another dtype.
  in.events.on<Contradicted>([](const Contradicted& event) {
    auto* tensor = event.subject.name == "dtype"_sym && !event.subject.sources.empty()
                       ? event.subject.sources.front().as<Tensor>()
                       : nullptr;
    if (tensor != nullptr && tensor->storage->unknown != nullptr) tensor->dtype = DType::Unknown;
  });
}

Tensor* UnknownTensors::as_tensor(Value value) {
  value = value.settled();
  auto* unknown = value.as<Unknown>();
  if (unknown == nullptr || unknown->origin == Origin::Plain || unknown->origin == Origin::External ||
      unknown->maybe_tensor.is_ruled_out || (unknown->declared != nullptr && !unknown->declared->open))
    return value.as<Tensor>();
  return make_tensor_of(*unknown).as<Tensor>();
}

Tensor* UnknownTensors::if_likely_tensor(Value value) {
  const auto* unknown = value.settled().as<Unknown>();
  if (unknown == nullptr) return value.settled().as<Tensor>();
  const bool input = premises.model_inputs && unknown->origin == Origin::Argument &&
                     !torch_.assumptions.holds(Convention::SizeArgument, unknown->name);
  const bool weight =
      unknown->origin == Origin::Attribute && (unknown->name == "weight"_sym || unknown->name == "grad"_sym);
  return input || weight || (unknown->origin != Origin::Attribute && history_of(*unknown) != nullptr) ? as_tensor(value)
                                                                                                      : nullptr;
}

void UnknownTensors::prove_tensor(Value value) {
  // The whole chain at once, since each restart of the run would otherwise prove only one link.
  for (const auto* unknown = value.settled().as<Unknown>(); may_be_tensor(unknown); unknown = only_operand(*unknown)) {
    if (!in_.path().experience.tensors.insert(unknown->key).second) return;
    in_.path().learned_late = true;
  }
}

void UnknownTensors::prove_gradless(Value value) {
  const Tensor* tensor = as_tensor(value);
  if (tensor == nullptr || tensor->gradient.certain || tensor->gradient.assumed == 0) return;
  in_.path().learn(gradless(tensor->gradient.assumed));
}

Tensor* UnknownTensors::assume_argument(const Unknown& unknown, const Unknown& argument) {
  Tensor* tensor = books_.fresh(unknown.key);
  tensor->born = tensor->storage->born = 0;
  const std::string annotated =
      lower_case(argument.sources.empty() ? "" : argument.sources.front().text().value_or(""));
  if (annotated == "booltensor") tensor->dtype = DType::Bool;
  else if (is_one_of(annotated, "longtensor inttensor") ||
           (annotated != "floattensor" && torch_.assumptions.holds(Convention::IntegerArgument, unknown.name)))
    tensor->dtype = DType::Integer;
  else if (!torch_.assumptions.holds(Convention::ConstantArgument, unknown.name)) tensor->dtype = DType::Float;

  if (tensor->dtype == DType::Float && premises.need_grad &&
      !in_.path().experience.lessons.contains(gradless(unknown.key)) &&
      (unknown.origin != Origin::Attribute || premises.model_inputs) &&
      (premises.trained_argument.value_or(argument.key) == argument.key ||
       torch_.assumptions.supposes(Supposition::ArgumentsTrain))) {
    tensor->gradient.assumed = unknown.key;
    tensor->node = make(GraphNode{});
  }
  return tensor;
}

Value UnknownTensors::make_tensor_of(Unknown& unknown) {
  if (!unknown.became.missing()) return unknown.became;
  if (unknown.maybe_tensor.consumed) prove_tensor(&unknown);
  const bool attribute = unknown.origin == Origin::Attribute;
  // What only a tensor has, or gives, proves that the value it was taken from is one.
  if (unknown.parent != nullptr && ((attribute && unknown.name == "data"_sym) ||
                                    (unknown.origin == Origin::Item && has_slices(unknown.sources.front())))) {
    if (Tensor* whole = attribute ? as_tensor(unknown.parent) : nullptr)
      return unknown.became = torch_.lineage.detached(*whole, books_.data(*whole));
    prove_tensor(unknown.parent);
  }
  prove_tensor(only_operand(unknown));
  if (attribute && (unknown.name == "weight"_sym || unknown.name == "bias"_sym)) {
    Tensor* parameter = torch_.make_parameter(nullptr, true);
    parameter->origin = nullptr;
    parameter->gradient = {.assumed = unknown.key};
    return unknown.became = parameter;
  }
  const Unknown& whole = unknown.whole();
  Tensor* tensor = whole.origin == Origin::Argument ? assume_argument(unknown, whole) : books_.fresh(unknown.key);
  tensor->gradient.is_open |= !tensor->is_integral();
  tensor->storage->unknown = &unknown;
  tensor->storage->output_of = nullptr;
  tensor->device = torch_.devices.assumed(unknown);
  tensor->presumed = unknown.origin != Origin::Argument || unknown.sources.empty();
  if (const Tensor* history = history_of(unknown)) {
    tensor->storage->output_of = history->storage->output_of;
    if (history->node != nullptr) note_gap(whole);
    tensor->node = history->node;
    tensor->gradient.assumed = history->node != nullptr ? unknown.key : 0;
    tensor->dtype = DType::Float;
  }
  return unknown.became = tensor;
}

Value UnknownTensors::call_method_of_unknown(Unknown& receiver, Symbol name, Arguments& arguments) {
  const std::string_view text = spelling(name);
  if (is_one_of(text, "capture_begin capture_end replay") && (text != "replay" || !torch_.captures.all().empty()))
    return in_.call(in_.variables.external(intern("intrinsics." + std::string(text))), {&receiver});
  if (torch_.captures.recording()) {
    torch_.captures.obstacles.calling_method(receiver, name);
    if (Tensor* tensor = is_one_of(text, kReadInCapture) ? as_tensor(&receiver) : nullptr)
      return in_.call(torch_.method(*tensor, name), arguments);
  }
  if (is_one_of(text, "backward manual_backward")) {
    // Frameworks take the loss as an argument.
    const bool given_loss = arguments[0].is<Tensor>() && history_of(receiver) == nullptr;
    if (Tensor* loss = given_loss ? arguments[0].as<Tensor>() : as_tensor(&receiver)) {
      Arguments rest = given_loss ? arguments.without_first() : arguments;
      return in_.call(torch_.method(*loss, "backward"_sym), rest);
    }
  }
  if (const Value answer = networks.call_method(receiver, name, arguments); !answer.missing()) return answer;
  const Symbol path = method_path(name);
  if (find_op(path) == nullptr && !tensor_natives().has(path))
    return is_one_of(text, kReturnsModule) ? &receiver : Value{};
  if (text.ends_with('_') && is_annotated_as_object(in_, receiver)) return {};
  const bool only_tensors =
      is_one_of(text, kTensorOnly) || text.ends_with('_') || (is_one_of(text, "size dim") && arguments.size() <= 1);
  // Containers have these too.
  const bool ambiguous =
      is_one_of(text, "values index count sort split to type cuda cpu") && receiver.origin != Origin::Argument;
  // As in `outputs.logits.sigmoid()`.
  const bool is_part_of_result = !ambiguous && history_of(receiver) != nullptr;
  Tensor* tensor = only_tensors || is_part_of_result ? as_tensor(&receiver) : nullptr;
  if (tensor == nullptr && !ambiguous && text != "values") tensor = if_likely_tensor(&receiver);
  if (tensor != nullptr) return in_.call(torch_.method(*tensor, name), arguments);
  receiver.maybe_tensor.consumed = true;
  return is_one_of(text, kReturnsModule) ? &receiver : Value{};
}

void UnknownTensors::note_gap(const Unknown& result) {
  if (result.origin != Origin::Result) return;
  const Unknown* callee = result.parent;
  const Symbol name = callee != nullptr ? callee->name : Symbol::Empty;
  const bool is_missing = callee != nullptr && callee->origin == Origin::External &&
                          spelling(name).find('.') != std::string_view::npos &&
                          !is_never_read(cut(spelling(name), '.').first);
  in_.events.emit(GapMet{is_missing ? GapKind::Package : GapKind::Call, result.unfollowed.site, name});
}

/// Whether the result of a call that is not followed has the graph of what it was given. Of arithmetic, a tensor's
/// method or a network that is no guess.
bool UnknownTensors::keeps_graph(const Unknown* callee, bool is_network) {
  const bool is_torch =
      callee != nullptr && callee->origin == Origin::External && spelling(callee->name).starts_with("torch.");
  return callee == nullptr || is_network || is_torch || history_of(*callee) != nullptr ||
         torch_.assumptions.supposes(Supposition::ResultHasGraph);
}

Value UnknownTensors::call_unknown(Unknown& result, Arguments& arguments) {
  in_.events.emit(UnknownCall{result, arguments});
  torch_.training.calling_unknown(result, arguments);
  Unknown* callee = result.parent;
  Unknown* receiver = callee != nullptr && callee->origin == Origin::Attribute ? callee->parent : nullptr;
  if (receiver != nullptr && receiver->became.is<Tensor>())
    return in_.call(in_.objects.attribute(receiver->became, callee->name), arguments);
  if (receiver != nullptr) {
    if (const Value answer = call_method_of_unknown(*receiver, callee->name, arguments); !answer.missing())
      return answer;
    // What a network returned may be state, which a method of its own detaches. So a second backward is not held
    // against it.
    const Tensor* history = history_of(*receiver);
    if (history != nullptr && history->node != nullptr && history->node->application == nullptr)
      history->node->holds = false;
  }
  GraphNode* node = books_.new_node();
  // As in `model(**inputs)`, and in any call of a model that is captured.
  bool given_tensors =
      (arguments.open || books_.capture != nullptr) && callee != nullptr && callee->origin == Origin::Argument;
  bool needs_grad = false;
  bool given_host_tensors = false;
  const auto take = [&](Value source) {
    const auto* unknown = source.settled().as<Unknown>();
    const bool input = unknown != nullptr && premises.model_inputs && unknown->origin == Origin::Argument &&
                       unknown->usual.missing() &&
                       !torch_.assumptions.holds(Convention::IntegerArgument, unknown->name) &&
                       !torch_.assumptions.holds(Convention::ConstantArgument, unknown->name);
    given_tensors |= input;
    needs_grad |= input && premises.need_grad;
    if (source.is<Instance>()) return;
    for (Tensor* tensor : torch_.tensors_in(source)) {
      given_tensors = true;
      if (books_.grad_mode) tensor->storage->escaped = result.unfollowed.site;
      given_host_tensors |= tensor->device != Device::Shared;
      needs_grad |= torch_.link(*node, tensor).needed();
    }
  };
  std::ranges::for_each(result.sources, take);
  if (receiver != nullptr) take(receiver);
  const auto* first = arguments[0].as<Unknown>();
  // What a step of training hands to a network from its batch is a tensor.
  const bool may_be_batch =
      (arguments.open || (first != nullptr && first->origin != Origin::Plain && first->origin != Origin::External)) &&
      receiver == nullptr;
  if (!given_tensors && !may_be_batch) return {};
  const bool is_network = callee != nullptr && networks.is_part_of_network(*callee);
  if (!given_tensors && !is_network) return {};
  if (is_network && receiver == nullptr) {
    needs_grad |= networks.call(*callee, *node, arguments[0], needs_grad);
    if (books_.grad_mode) in_.events.emit(GapMet{GapKind::Network, result.unfollowed.site, callee->name});
  } else {
    // Whatever else is held or passed in, and is called with tensors, may be a Module that trains.
    needs_grad |= callee != nullptr && receiver == nullptr && callee->origin != Origin::External;
  }
  needs_grad = needs_grad && books_.grad_mode && keeps_graph(callee, is_network);
  result.maybe_tensor.history = books_.fresh(result.key);
  if (given_host_tensors) result.maybe_tensor.history->device = Device::Either;
  result.maybe_tensor.history->gradient.is_open = result.maybe_tensor.history->gradient.is_wide_open = true;
  node->is_guessed = true;
  if (needs_grad) {
    result.maybe_tensor.history->node = node;
    result.maybe_tensor.history->gradient.assumed = result.key;
  }
  if (is_network && receiver == nullptr) networks.note_mode(*callee, result.maybe_tensor.history->node);
  return {};
}

}  // namespace torchvet
