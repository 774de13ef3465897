// The ops whose strides and sizes depend on their arguments. The op table says what they alias.
#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

constexpr std::uint16_t kAnyDimension = 0xFFFF;

/// Applies the measured op, and then lets `Refine` describe its result.
template <void (*Refine)(Interpreter&, const Tensor&, Tensor&, const Arguments&)>
Value refined(Interpreter& in, Arguments& arguments) {
  const Value result = Torch::of(in).apply(*find_op(arguments.callee), arguments.callee, arguments);
  const auto* source = arguments[0].as<Tensor>();
  if (auto* tensor = result.as<Tensor>(); tensor != nullptr && source != nullptr && tensor != source)
    Refine(in, *source, *tensor, arguments);
  return result;
}

void set_shape(Tensor& tensor, const Sequence* sizes) {
  tensor.shape = sizes;
  tensor.rank = sizes != nullptr ? static_cast<int>(sizes->items.size()) : -1;
}

/// The result has the same elements as its source, in another arrangement.
void keep_elements(const Tensor& source, Tensor& result) {
  if (result.storage != source.storage) return;
  result.region = source.region;
  result.expanded = source.expanded != 0 ? kAnyDimension : 0;
  if (source.expanded != 0) result.origin = source.origin;
}

void reorder(const Tensor& source, Tensor& result, bool last_two) {
  keep_elements(source, result);
  result.layout = source.layout == Layout::Strided ? Layout::Strided : Layout::Permuted;
  if (last_two && source.layout == Layout::Contiguous) result.layout = Layout::Transposed;
  if (last_two && source.layout == Layout::Transposed) result.layout = Layout::Contiguous;
}

void transpose(Interpreter& /*in*/, const Tensor& source, Tensor& result, const Arguments& arguments) {
  const auto is_late = [&](Value dimension) {
    const std::int64_t given = dimension.usually().integer().value_or(-3);
    return given < 0 ? given >= -2 : source.rank >= 0 && given >= source.rank - 2;
  };
  if (source.rank == 0 || source.rank == 1) {
    result.layout = source.layout;
    return keep_elements(source, result);
  }
  result.rank = arguments.size() == 1 ? 2 : source.rank;
  reorder(source, result, arguments.size() == 1 || (is_late(arguments[1]) && is_late(arguments[2])));
}

void permute(Interpreter& /*in*/, const Tensor& source, Tensor& result, const Arguments& arguments) {
  const Sequence* order = sizes_in(arguments, 1);
  std::int64_t fixed = 0;
  while (order != nullptr && fixed < std::ssize(order->items) &&
         order->items[static_cast<std::size_t>(fixed)].integer() == fixed)
    ++fixed;
  result.rank = order != nullptr ? static_cast<int>(order->items.size()) : source.rank;
  reorder(source, result, order != nullptr && fixed + 2 == result.rank);
  if (fixed == result.rank) result.layout = source.layout;
}

void rearranged(Interpreter& /*in*/, const Tensor& source, Tensor& result, const Arguments& /*arguments*/) {
  if (result.storage == source.storage) result.region = source.region;
}

void reshape(Interpreter& in, const Tensor& source, Tensor& result, const Arguments& arguments) {
  set_shape(result, sizes_in(arguments, 1));
  rearranged(in, source, result, arguments);
}

void squeeze(Interpreter& /*in*/, const Tensor& source, Tensor& result, const Arguments& /*arguments*/) {
  keep_elements(source, result);
}

void unsqueeze(Interpreter& /*in*/, const Tensor& source, Tensor& result, const Arguments& arguments) {
  keep_elements(source, result);
  result.has_unit_dimension = true;
  result.layout = source.layout;
  result.rank = source.rank < 0 ? -1 : source.rank + 1;
  const auto at = arguments.get(1, "dim"_sym).integer();
  if (source.shape == nullptr || !at || *at > std::ssize(source.shape->items) ||
      *at < -std::ssize(source.shape->items) - 1)
    return;
  Sequence* shape = make(*source.shape);
  shape->items.insert(*at < 0 ? shape->items.end() + *at + 1 : shape->items.begin() + *at, std::int64_t{1});
  result.shape = shape;
}

void expand(Interpreter& in, const Tensor& source, Tensor& result, const Arguments& arguments) {
  const auto* like = arguments[1].as<Tensor>();
  if (like == &source) return keep_elements(source, result);
  const Sequence* sizes = like != nullptr ? like->shape : sizes_in(arguments, 1);
  std::uint16_t repeated = sizes == nullptr || sizes->items.size() > 16 || source.expanded != 0 ? kAnyDimension : 0;
  for (std::size_t at = 0; repeated != kAnyDimension && at < sizes->items.size(); ++at) {
    const Value size = sizes->items[at].usually();
    const std::size_t from_end = sizes->items.size() - at;
    const Value had = source.shape != nullptr && from_end <= source.shape->items.size()
                          ? source.shape->items[source.shape->items.size() - from_end]
                          : std::int64_t{1};
    if (size.integer() != -1 && size.integer() != 1 && had.integer() == 1)
      repeated |= static_cast<std::uint16_t>(1U << at);
  }
  // Fixed sizes may well be the ones that it has already.
  const auto is_fixed = [](Value size) { return size.integer() > 0; };
  const bool adds_dimensions = sizes != nullptr && source.rank >= 0 && std::ssize(sizes->items) > source.rank;
  if (source.shape == nullptr && source.expanded == 0 && sizes != nullptr && !adds_dimensions &&
      !source.has_unit_dimension && std::ranges::all_of(sizes->items, is_fixed))
    repeated = 0;
  const bool has_unit = source.has_unit_dimension ||
                        (source.shape != nullptr && std::ranges::count(source.shape->items, 1, &Value::integer) > 0);
  if (like != nullptr && (sizes == nullptr || source.shape == nullptr) && !has_unit &&
      (source.rank < 0 || source.rank >= like->rank))
    repeated = source.expanded;
  result.rank = sizes != nullptr ? static_cast<int>(sizes->items.size()) : -1;
  result.expanded = repeated;
  if (repeated == 0) result.region = source.region;
  result.layout = repeated != 0 ? Layout::Strided : source.layout;
  if (repeated != 0 && result.view == View::Plain) result.origin = in.here();
}

/// Returns its input where there is nothing to merge.
Value flatten(Interpreter& in, Arguments& arguments) {
  const auto* source = arguments[0].as<Tensor>();
  const auto first = arguments.get(1, "start_dim"_sym).or_else(std::int64_t{0}).integer();
  const bool to_end = arguments.get(2, "end_dim"_sym).or_else(std::int64_t{-1}).integer() == -1;
  if (source != nullptr && source->rank > 0 && to_end && first == source->rank - 1) return arguments[0];
  const Value result = refined<rearranged>(in, arguments);
  if (auto* flat = result.as<Tensor>(); flat != nullptr && flat != source && to_end && first >= 0 && first < 16)
    flat->rank = static_cast<int>(first.value_or(0)) + 1;
  return result;
}

Value create(Interpreter& in, Arguments& arguments) {
  const Value result = Torch::of(in).apply(*find_op(arguments.callee), arguments.callee, arguments);
  auto* tensor = result.as<Tensor>();
  if (tensor != nullptr && arguments.keywords.get("out"_sym).missing())
    set_shape(*tensor, sizes_in(arguments, spelling(arguments.callee).starts_with("Tensor.") ? 1 : 0));
  return result;
}

template <int Rank>
Value create_of_rank(Interpreter& in, Arguments& arguments) {
  const Value result = Torch::of(in).apply(*find_op(arguments.callee), arguments.callee, arguments);
  auto* tensor = result.as<Tensor>();
  if (tensor != nullptr) tensor->rank = Rank;
  if (const Value steps = arguments.get(2, "steps"_sym);
      tensor != nullptr && arguments.callee == "torch.linspace"_sym && !steps.missing())
    set_shape(*tensor, make_tuple({steps}));
  return result;
}

/// Pieces of the first dimension have no gaps.
Value split_up(Interpreter& in, Arguments& arguments) {
  const Value result = Torch::of(in).apply(*find_op(arguments.callee), arguments.callee, arguments);
  const auto* source = arguments[0].as<Tensor>();
  const auto* parts = result.as<Sequence>();
  if (source == nullptr || parts == nullptr || arguments.get(2, "dim"_sym).or_else(std::int64_t{0}).integer() != 0)
    return result;
  for (const Value part : parts->items) part.as<Tensor>()->layout = source->layout;
  return result;
}

/// For an op that gives one result for each of its tensors, which may also come in one list.
Value for_each_tensor(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  const auto* list = arguments[0].as<Sequence>();
  const Vector<Value>& inputs = list != nullptr ? list->items : arguments.positional;
  const bool open = list != nullptr ? list->open : arguments.open;
  const std::string_view name = last_name(arguments.callee);
  Sequence* results = make(Sequence{.open = open});
  for (const Value input : inputs) {
    Tensor* source = torch.unknowns.as_tensor(input);
    if (source == nullptr) return {};
    const Value applied = torch.apply(arguments.callee, {source});
    Tensor& result = *(applied.is<Sequence>() ? applied.as<Sequence>()->items.front() : applied).as<Tensor>();
    results->items.emplace_back(&result);
    if (&result == source) continue;
    keep_elements(*source, result);
    result.layout = source->layout;
    if (name == "broadcast_tensors") result.storage->may_repeat = in.here();
    if (name != "meshgrid" || inputs.size() < 2) continue;
    result.rank = open ? -1 : static_cast<int>(inputs.size());
    result.layout = Layout::Strided;
    result.expanded = kAnyDimension;
    if (result.view == View::Plain) result.origin = in.here();
  }
  return name.starts_with("atleast") && list == nullptr && inputs.size() == 1 ? results->items.front() : results;
}

/// Only inputs of rank 4 get the fused kernel. The others get the plain one, which the table shows under dropout.
Value attend(Interpreter& in, Arguments& arguments) {
  const auto* query = arguments[0].as<Tensor>();
  if (const Value rate = arguments.get(4, "dropout_p"_sym); !rate.missing() && rate.number() != 0)
    in.events.emit(DropoutApplied{arguments.callee, nullptr, rate, {}, *in.here()});
  if (query != nullptr && query->rank >= 0 && query->rank != 4 && arguments.size() < 5)
    arguments.keywords.set("dropout_p"_sym, 0.5);
  return Torch::of(in).apply(*find_op(arguments.callee), arguments.callee, arguments);
}

/// Whether an equation with one operand sums over none of its axes.
bool only_moves_axes(std::string_view equation) {
  const std::string_view before = cut(equation, '-').first;
  const std::string_view after = cut(equation, '>').second;
  return !after.empty() &&
         std::ranges::all_of(before, [&](char c) { return c == ' ' || after.find(c) != std::string_view::npos; });
}

/// The operands may also come in one list.
Value einsum(Interpreter& in, Arguments& arguments) {
  if (const auto* operands = arguments[1].as<Sequence>(); operands != nullptr && arguments.size() == 2) {
    arguments.positional.pop_back();
    arguments.positional.insert(arguments.positional.end(), operands->items.begin(), operands->items.end());
  }
  Tensor* only = arguments.size() == 2 ? Torch::of(in).unknowns.as_tensor(arguments[1]) : nullptr;
  if (only != nullptr && only_moves_axes(arguments[0].text().value_or(""))) {
    Tensor* view = Torch::of(in).view_of(*only);
    view->layout = Layout::Strided;
    view->rank = -1;
    return view;
  }
  return Torch::of(in).apply(*find_op(arguments.callee), arguments.callee, arguments);
}

/// The axes that one side of an einops pattern names, and whether it merges some of them.
std::pair<std::vector<std::string_view>, bool> read_axes(std::string_view side) {
  std::vector<std::string_view> axes;
  for (std::size_t at = 0; at < side.size(); ++at) {
    const std::size_t begin = at;
    while (at < side.size() && (is_word_byte(side[at]) || side[at] == '.')) ++at;
    if (at > begin && side.substr(begin, at - begin) != "1") axes.push_back(side.substr(begin, at - begin));
  }
  return {axes, side.find('(') != std::string_view::npos};
}

/// einops reshapes, permutes and reshapes again. Only merging axes that were moved needs a copy.
Value rearrange(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  if (arguments[0].is<Sequence>()) return torch.apply("torch.stack"_sym, {arguments[0]});
  Tensor* source = torch.unknowns.as_tensor(arguments[0]);
  if (source == nullptr) return {};
  const std::string_view pattern = arguments[1].text().value_or("");
  const auto arrow = pattern.find("->");
  const auto [before, splits] = read_axes(pattern.substr(0, arrow));
  const auto [after, merges] = read_axes(arrow == std::string_view::npos ? "(" : pattern.substr(arrow + 2));
  if (arrow == std::string_view::npos || (merges && (before != after || source->layout != Layout::Contiguous))) {
    Tensor* copy = torch.derive(std::span(arguments.positional).first(1));
    copy->storage->may_be = &source->storage->memory();
    return copy;
  }
  Tensor* result = torch.view_of(*source);
  result->rank = -1;
  if (before != after) reorder(*source, *result, false);
  return result;
}

/// A new axis is an `expand`, which is copied only where it is merged with another.
Value repeat_axes(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  if (arguments[0].is<Sequence>()) return torch.apply("torch.stack"_sym, {arguments[0]});
  Tensor* source = torch.unknowns.as_tensor(arguments[0]);
  if (source == nullptr) return {};
  const std::string_view pattern = arguments[1].text().value_or("");
  const auto arrow = pattern.find("->");
  const auto before = read_axes(pattern.substr(0, arrow)).first;
  const auto [after, merges] = read_axes(arrow == std::string_view::npos ? "(" : pattern.substr(arrow + 2));
  const auto repeats = [&](std::string_view axis) {
    return std::ranges::count(before, axis) == 0 && arguments.keywords.get(intern(axis)).usually().integer() != 1;
  };
  if (merges || std::ranges::none_of(after, repeats)) return rearrange(in, arguments);
  Tensor* result = torch.view_of(*source);
  result->rank = -1;
  result->layout = Layout::Strided;
  result->expanded = kAnyDimension;
  if (result->view == View::Plain) result->origin = in.here();
  return result;
}

}  // namespace

const Sequence* sizes_in(const Arguments& arguments, std::size_t first) {
  if (arguments.open || arguments.size() <= first) return nullptr;
  if (const auto* sizes = arguments[first].as<Sequence>()) return sizes->open ? nullptr : make(*sizes);
  if (arguments.size() == first + 1 && !arguments[first].integer()) return nullptr;
  return make_tuple({arguments.positional.begin() + static_cast<std::ptrdiff_t>(first), arguments.positional.end()});
}

const NativeTable& shape_natives() {
  static const NativeTable table{
      {"Tensor.transpose Tensor.swapaxes Tensor.swapdims Tensor.t torch.swapdims torch.transpose torch.swapaxes "
       "torch.t",
       refined<transpose>},
      {"Tensor.permute torch.permute", refined<permute>},
      {"Tensor.view Tensor.reshape torch.reshape", refined<reshape>},
      {"Tensor.squeeze torch.squeeze Tensor.movedim torch.movedim Tensor.moveaxis torch.moveaxis", refined<squeeze>},
      {"Tensor.view_as Tensor.reshape_as", refined<rearranged>},
      {"Tensor.flatten torch.flatten", flatten},
      {"Tensor.unsqueeze torch.unsqueeze", refined<unsqueeze>},
      {"Tensor.expand Tensor.expand_as Tensor.broadcast_to torch.broadcast_to", refined<expand>},
      {"torch.zeros torch.ones torch.empty torch.rand torch.randn torch.full Tensor.new_zeros Tensor.new_ones "
       "Tensor.new_empty",
       create},
      {"torch.arange torch.linspace torch.randperm", create_of_rank<1>},
      {"torch.eye", create_of_rank<2>},
      {"Tensor.split Tensor.chunk torch.split torch.chunk", split_up},
      {"torch.nn.functional.scaled_dot_product_attention", attend},
      {"torch.atleast_1d torch.atleast_2d torch.atleast_3d torch.broadcast_tensors torch.meshgrid", for_each_tensor},
      {"torch.einsum", einsum},
      {"einops.rearrange", rearrange},
      {"einops.repeat", repeat_axes},
  };
  return table;
}

}  // namespace torchvet
