// Triton's kernels, and Numba's for CUDA. Their bodies are read, and not run, to find the arguments that they store
// through.
#include "analyzers/torch/torch.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

/// The `a` of `tl.store(a, v)`, `tl.atomic_add(a, v)`, `cuda.atomic.add(a, i, v)` or `a[i] = v`, else null.
const Node* address_written_by(const Node& node) {
  if (ast::is_assignment(node))
    return ast::Assignment(node).target().is(Syntax::Subscript) ? &ast::Assignment(node).target() : nullptr;
  if (!node.is(Syntax::Call) || node.size < 2) return nullptr;
  const ast::Call call(node);
  const bool stores = call.name() == "store"_sym || spelling(call.name()).starts_with("atomic_") ||
                      (call.receiver() != nullptr && call.receiver()->final_name() == "atomic"_sym);
  return stores ? &call.arguments().front() : nullptr;
}

class StoreFinder {
 public:
  StoreFinder(const Node& kernel, Arguments& arguments, const Arrays& arrays) {
    std::size_t position = 1;
    for (const Node& parameter : ast::Function(kernel).parameters()) {
      const Value given = arguments.get(position++, parameter.name());
      values_.set(parameter.name(), Value(arrays.memory_of(given)).or_else(given));
    }
    visit(kernel.last());
  }

  Vector<Tensor*> targets;

 private:
  /// The tensor that an address such as `out + row * stride` or `tl.make_block_ptr(out, ...)` points into.
  [[nodiscard]] Value pointee(const Node& address) const {
    if (address.is(Syntax::Name)) return values_.get(address.name());
    if (address.is(Syntax::Keyword) || address.is(Syntax::Subscript) ||
        (address.is(Syntax::Binary) && address.op == Operator::Add))
      return pointee(address.children().front());
    const bool derives = address.is(Syntax::Call) && address.size > 1 &&
                         is_one_of(spelling(ast::Call(address).name()), "make_block_ptr advance");
    return derives ? pointee(ast::Call(address).arguments().front()) : Value{};
  }

  /// The value of a test of the kernel's own arguments, where it is known.
  [[nodiscard]] std::optional<bool> outcome(const Node& test) const {
    if (test.is(Syntax::Unary) && test.op == Operator::Not) {
      const auto inner = outcome(ast::Unary(test).operand());
      return inner ? std::optional(!*inner) : inner;
    }
    const Value value = test.is(Syntax::Name) ? values_.get(test.name()).usually() : Value{};
    return value.is_constant() ? std::optional(Interpreter::usual_truth(value, false)) : std::nullopt;
  }

  void visit(const Node& body) {
    walk(body, [&](const Node& node) {
      if (const auto taken = node.is(Syntax::If) ? outcome(ast::Branch(node).test()) : std::nullopt) {
        visit(*taken ? ast::Branch(node).body() : ast::Branch(node).otherwise());
        return false;
      }
      if (const ast::Assignment assignment(node); node.is(Syntax::Assign) && assignment.target().is(Syntax::Name))
        values_.set(assignment.target().name(), pointee(assignment.value()));
      const Node* address = address_written_by(node);
      auto* target = address != nullptr ? pointee(*address).as<Tensor>() : nullptr;
      if (target != nullptr && std::ranges::find(targets, target) == targets.end()) targets.push_back(target);
      return true;
    });
  }

  Attributes values_;
};

Value launch(Interpreter& in, Arguments& arguments) {
  const Node& kernel = *arguments[0].as<Function>()->node;
  in.path().experience.read.insert(&kernel);
  for (Tensor* target : StoreFinder(kernel, arguments, Torch::of(in).arrays).targets) {
    Torch::of(in).overwrite({.target = target, .op = kernel.name(), .tracked = false, .versioned = false});
  }
  return None{};
}

/// Numba's `njit` and Triton's tuners change nothing of what a function writes. Each may first be given options.
Value wrap(Interpreter& in, Arguments& arguments) {
  return arguments[0].is<Function>() ? arguments[0] : in.variables.external(arguments.callee);
}

/// As in `kernel = triton.jit(kernel)`.
Value make_kernel(Interpreter& in, Arguments& arguments) {
  if (auto* function = arguments[0].as<Function>()) function->attributes.set("?kernel"_sym, true);
  return wrap(in, arguments);
}

}  // namespace

const NativeTable& kernel_natives() {
  static const NativeTable table{
      {"triton.jit numba.cuda.jit", make_kernel},
      {"triton.autotune triton.heuristics numba.jit numba.njit", wrap},
      {"torch.library.wrap_triton", [](Interpreter& /*in*/, Arguments& arguments) { return arguments[0]; }},
  };
  return table;
}

Value kernel_launcher(Value function) {
  const Node& node = *function.as<Function>()->node;
  const auto is_jit = [](const Node& decorator) { return decorator.uncalled().final_name() == "jit"_sym; };
  const bool is_kernel = function.as<Function>()->attributes.find("?kernel"_sym) != nullptr ||
                         std::ranges::any_of(ast::Function(node).decorators(), is_jit);
  return node.is(Syntax::Function) && is_kernel ? bind(make_native("launch"_sym, launch), function) : Value{};
}

}  // namespace torchvet
