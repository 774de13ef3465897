// Triton kernels. Their bodies are read, and not run, to find the arguments that they store through.
#include "analyzers/torch/torch.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

class StoreFinder {
 public:
  StoreFinder(const Node& kernel, Arguments& arguments) {
    std::size_t position = 1;
    for (const Node& parameter : ast::Function(kernel).parameters())
      values_.set(parameter.name(), arguments.get(position++, parameter.name()));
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
      const std::string_view callee = node.is(Syntax::Call) && node.size > 1 ? spelling(ast::Call(node).name()) : "";
      auto* target = callee == "store" || callee.starts_with("atomic_")
                         ? pointee(ast::Call(node).arguments().front()).as<Tensor>()
                         : nullptr;
      if (target != nullptr && std::ranges::find(targets, target) == targets.end()) targets.push_back(target);
      return true;
    });
  }

  Attributes values_;
};

Value launch(Interpreter& in, Arguments& arguments) {
  const Node& kernel = *arguments[0].as<Function>()->node;
  in.path().experience.read.insert(&kernel);
  for (Tensor* target : StoreFinder(kernel, arguments).targets) {
    Torch::of(in).overwrite({.target = target, .op = kernel.name(), .tracked = false, .versioned = false});
  }
  return None{};
}

}  // namespace

Value kernel_launcher(Value function) {
  const Node& node = *function.as<Function>()->node;
  const auto is_jit = [](const Node& decorator) { return decorator.uncalled().final_name() == "jit"_sym; };
  return node.is(Syntax::Function) && std::ranges::any_of(ast::Function(node).decorators(), is_jit)
             ? bind(make_native("launch"_sym, launch), function)
             : Value{};
}

}  // namespace torchvet
