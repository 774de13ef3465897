// What libtorch's names stand for. Most are Python's under another namespace; models/libtorch.py has the rest.
#include "analyzers/torch/libtorch.h"

#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

constexpr Words kFactories =
    "zeros ones empty full rand randn randint randperm arange linspace eye tensor zeros_like ones_like empty_like "
    "full_like rand_like randn_like new_zeros new_ones new_empty new_full to";

/// `kFloat32` is `torch.float32`, and `kCUDA` is `"cuda"`.
Value constant_named(Interpreter& in, std::string_view name) {
  if (name == "None" || name == "nullopt") return None{};
  if (name == "Ellipsis") return make(Slice{None{}, None{}, None{}, true});
  if (name.size() < 2 || name[0] != 'k' || name[1] < 'A' || name[1] > 'Z') return {};
  const std::string lowered = lower_case(name.substr(1));
  if (lowered == "cuda" || lowered == "cpu") return keep_text(lowered);
  const Value dtype = in.variables.external(intern("torch." + (is_one_of(lowered, "i32 i64") ? "long" : lowered)));
  return dtype_of(dtype) != DType::Unknown ? dtype : Value{};
}

}  // namespace

Value Torch::resolve_cpp(Symbol name) {
  const std::string_view whole = spelling(name);
  const std::string last(last_cpp_name(name));
  if (const Value constant = constant_named(in, last); !constant.missing()) return constant;
  Frame& model = in.variables.module(model_file("libtorch"));
  const auto* bindings = model.scope->find(intern(last));
  if (bindings != nullptr && bindings->front().alias == nullptr) return in.variables.member(model, intern(last));
  if (whole.starts_with("std::")) return {};
  if (whole.ends_with("cuda::synchronize")) return in.variables.external("torch.cuda.synchronize"_sym);
  const bool functional = whole.starts_with("F::") || mentions(whole, {"functional::"});
  for (const char* prefix : {functional ? "torch.nn.functional." : "torch.", "torch.nn.functional.", "torch.nn."}) {
    // ATen spells `torch.linalg.inv` as `linalg_inv`.
    const bool linalg = last.starts_with("linalg_");
    const Symbol path = intern(linalg ? "torch.linalg." + last.substr(7) : prefix + last);
    const Value value = in.variables.external(path);
    if (!value.is<Unknown>() || capture_row_of(path) != nullptr) return value;
  }
  return {};
}

void name_options(Assumptions& assumptions, Symbol callee, Arguments& arguments) {
  const bool takes_options = is_one_of(last_name(callee), kFactories);
  while (takes_options && arguments.size() > 1) {
    const Value last = arguments[arguments.size() - 1];
    const auto* options = last.as<Instance>();
    const auto* unknown = last.as<Unknown>();
    if (options != nullptr && options->type->name == "TensorOptions"_sym && options->contents.is<Dict>()) {
      for (const auto& [key, value] : options->contents.as<Dict>()->entries)
        arguments.keywords.set(intern(key.text().value_or("?")), value);
    } else if (names_dtype(assumptions, last)) {
      arguments.keywords.set("dtype"_sym, last);
    } else if (last.text() || (unknown != nullptr && (assumptions.holds(Convention::Device, unknown->name) ||
                                                      assumptions.holds(Convention::TensorOptions, unknown->name)))) {
      arguments.keywords.set("device"_sym, last);
    } else {
      // Something that is not known may be options too.
      arguments.open |= unknown != nullptr && unknown->origin != Unknown::Origin::Plain;
      return;
    }
    arguments.positional.pop_back();
  }
}

}  // namespace torchvet
