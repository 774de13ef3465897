#include "analyzers/limits.h"
#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

Value pin(Interpreter& in, Arguments& arguments) {
  Tensor* pinned =
      Torch::of(in).derive(std::span(arguments.positional).first(std::min<std::size_t>(1, arguments.size())));
  pinned->device = Device::Pinned;
  return pinned;
}

Value set_default_device(Interpreter& in, Arguments& arguments) {
  Torch::of(in).devices.default_device = arguments.callee == "torch.set_default_device"_sym
                                             ? Torch::of(in).devices.named_by(arguments[0])
                                             : Device::Either;
  return None{};
}

}  // namespace

const NativeTable& device_natives() {
  static const NativeTable table{
      {"Tensor.pin_memory", pin},
      {"torch.set_default_device torch.set_default_tensor_type", set_default_device},
      {"torch.device",
       [](Interpreter& in, Arguments& arguments) {
         return in.unknowns.adopt({.key = mix(0, "device"_sym), .name = "device"_sym, .sources = arguments.positional});
       }},
  };
  return table;
}

std::optional<Device> Devices::named_by(Value value) {
  value = value.settled();
  if (value.missing() || value.usually().is_none()) return std::nullopt;
  if (const Tensor* owner = value.is<Tensor>() ? value.as<Tensor>() : described(value, "device"_sym))
    return owner->on_host() ? Device::Host : owner->device;
  const auto* unknown = value.as<Unknown>();
  if (unknown != nullptr && unknown->name == "device"_sym && !unknown->sources.empty())
    return named_by(unknown->sources.front());
  if (value.text() == "cpu") return Device::Host;
  return value.usually().text() == "cpu" ||
                 (unknown != nullptr && torch_.assumptions.holds(Convention::HostTensor, unknown->name))
             ? Device::Either
             : Device::Shared;
}

Device Devices::asked(const Arguments& arguments, std::optional<Device> otherwise) {
  const Value pinned = arguments.keywords.get("pin_memory"_sym);
  if (!pinned.missing() && Interpreter::usual_truth(pinned, true)) return Device::Pinned;
  const Value named = arguments.keywords.get("device"_sym);
  if (const auto device = named_by(named)) return *device;
  if (named.is<Unknown>() || arguments.open) return otherwise == Device::Shared ? Device::Shared : Device::Either;
  // Whoever builds a model may do so under `with torch.device(...)`.
  const bool in_doubt = in_.constructing() && !torch_.unknowns.premises.whole_program;
  return otherwise.value_or(default_device.value_or(in_doubt ? Device::Either : Device::Host));
}

Device Devices::assumed(const Unknown& unknown, int depth) {
  if (unknown.origin == Origin::External)
    return spelling(unknown.name).starts_with("numpy") ? Device::Either : Device::Shared;
  // Code that names a tensor for the host has mostly pinned it.
  if (unknown.name != "cpu"_sym && torch_.assumptions.holds(Convention::HostTensor, unknown.name))
    return Device::Pinned;
  if (unknown.maybe_tensor.history != nullptr && unknown.maybe_tensor.history->device != Device::Shared)
    return unknown.maybe_tensor.history->device;
  const Unknown* from = unknown.origin == Origin::Arithmetic ? unknown.sources.front().as<Unknown>() : unknown.parent;
  return from != nullptr && depth < Limits::kOriginDepth ? assumed(*from, depth + 1) : Device::Shared;
}

}  // namespace torchvet
