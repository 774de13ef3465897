#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

constexpr Words kWritingMethods = "fill sort partition put";
constexpr Words kViewingMethods = "view squeeze transpose swapaxes";
/// These copy an array that has gaps, or whose axes were moved.
constexpr Words kReshapingMethods = "reshape ravel";

/// `data[indices]` is the same unknown each time that it is evaluated, but may be a new copy.
bool is_one_array(const Unknown& unknown) {
  if (unknown.origin == Origin::Item) return !unknown.sources.empty() && unknown.sources.front().is_constant();
  return unknown.origin != Origin::External;
}

Value to_numpy(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  const bool is_forced = !arguments.keywords.get("force"_sym).missing();
  // It would raise otherwise.
  if (torch.books.grad_mode && !is_forced) torch.unknowns.prove_gradless(arguments[0]);
  const Value copy = torch.apply(*find_op(arguments.callee), arguments.callee, arguments);
  const auto* tensor = arguments[0].as<Tensor>();
  const bool shares = tensor != nullptr && (!is_forced || tensor->on_host() || torch.unknowns.premises.all_on_host);
  return shares ? torch.arrays.over(*tensor) : copy;
}

/// `numpy.asarray` and Numba's `as_cuda_array` copy nothing, unless they are asked for another dtype.
Value as_array(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  if (!arguments.get(1, "dtype"_sym).missing() || !arguments.keywords.get("copy"_sym).missing()) return {};
  if (const auto* tensor = arguments[0].as<Tensor>()) return torch.arrays.over(*tensor);
  return torch.arrays.memory_of(arguments[0]) != nullptr ? arguments[0] : Value{};
}

Value write_first(Interpreter& in, Arguments& arguments) {
  Arrays& arrays = Torch::of(in).arrays;
  if (Tensor* memory = arrays.memory_of(arguments[0])) arrays.write(*memory);
  return None{};
}

Value view_first(Interpreter& in, Arguments& arguments) {
  Torch& torch = Torch::of(in);
  const Tensor* memory = torch.arrays.memory_of(arguments[0]);
  if (memory == nullptr) return {};
  const bool reshapes = kReshapingMethods.has(last_name(arguments.callee));
  if (reshapes && memory->layout != Layout::Contiguous) return in.unknowns.plain(in.fresh_key());
  const Value array = torch.arrays.over(*memory);
  Tensor& view = *torch.arrays.memory_of(array);
  view.rank = -1;
  if (!reshapes) view.layout = Layout::Strided;
  return array;
}

}  // namespace

const NativeTable& array_natives() {
  static const NativeTable table{
      {"Tensor.numpy", to_numpy},
      {"numpy.asarray numba.cuda.as_cuda_array", as_array},
      {"numpy.copyto numpy.fill_diagonal numpy.putmask numpy.put", write_first},
  };
  return table;
}

Tensor* Arrays::memory_of(Value value) const {
  const auto found = memories_.empty() ? memories_.end() : memories_.find(value.as<Unknown>());
  return found == memories_.end() ? nullptr : found->second;
}

void Arrays::add(Unknown& array, const Tensor& tensor) {
  if (memories_.empty()) {
    in_.events.on<UnknownCall>([this](const UnknownCall& call) {
      Tensor* memory = memory_of(call.arguments.keywords.get("out"_sym));
      if (memory != nullptr && spelling(external_path(call.result.parent)).starts_with("numpy.")) write(*memory);
    });
  }
  array.maybe_tensor.is_ruled_out = true;
  Tensor* memory = memories_[&array] = books_.data(tensor);
  memory->through_data = false;
  memory->expanded = 0;
}

Value Arrays::over(const Tensor& tensor) {
  const Key key = mix(tensor.key, "numpy"_sym);
  Unknown* array = make(Unknown{.origin = Origin::Attribute, .key = key, .root = key});
  add(*array, tensor);
  return array;
}

void Arrays::share(Value array, Tensor& tensor, bool is_sure) {
  if (const Tensor* memory = memory_of(array)) {
    tensor.storage = memory->storage;
    tensor.storage->borrowed = true;
    tensor.region = memory->region;
    tensor.layout = memory->layout;
  } else if (auto* unknown = array.as<Unknown>(); is_sure && unknown != nullptr && is_one_array(*unknown)) {
    add(*unknown, tensor);
  }
}

void Arrays::write(Tensor& memory) {
  torch_.overwrite({.target = &memory, .tracked = false, .versioned = false, .through_array = true});
}

Value Arrays::attribute(Value array, Symbol name) {
  const std::string_view text = spelling(name);
  if (kWritingMethods.has(text)) return bind(make_native(joined("ndarray"_sym, name), write_first), array);
  if (kViewingMethods.has(text) || kReshapingMethods.has(text))
    return bind(make_native(joined("ndarray"_sym, name), view_first), array);
  if (name == "T"_sym) return in_.call(attribute(array, "transpose"_sym), {});
  return in_.unknowns.adopt({.key = mix(in_.key_of(array), name), .cut = earlier_cut(array)});
}

Value Arrays::operate(Operator op, Value left, Value right, bool in_place) {
  Tensor* memory = memory_of(left);
  if (memory != nullptr && in_place) {
    write(*memory);
    return left;
  }
  const Value other = (memory != nullptr ? right : left).settled();
  const auto* unknown = other.as<Unknown>();
  const bool may_be_tensor =
      other.is<Tensor>() || (unknown != nullptr && unknown->origin != Origin::Plain && memory_of(other) == nullptr);
  if (may_be_tensor || (memory == nullptr && memory_of(right) == nullptr)) return {};
  return in_.unknowns.adopt({.key = mix(mix(in_.key_of(left), static_cast<Key>(op)), in_.key_of(right)),
                             .cut = earlier_cut(make_tuple({left, right}))});
}

}  // namespace torchvet
