#pragma once

#include "analyzers/assumptions/conventions.h"
#include "analyzers/autograd/books.h"
#include "analyzers/interpreter/builtins.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/torch/arrays.h"
#include "analyzers/torch/capture/captures.h"
#include "analyzers/torch/devices.h"
#include "analyzers/torch/functions.h"
#include "analyzers/torch/lineage.h"
#include "analyzers/torch/modules.h"
#include "analyzers/torch/op_table.h"
#include "analyzers/torch/training.h"
#include "analyzers/torch/unknown_tensors.h"

namespace torchvet {

/// What torch's API does, in terms of the books. It lives for one run.
class Torch final : public Library {
 public:
  Torch(Interpreter& interpreter, Assumptions& assumptions);
  static Torch& of(Interpreter& interpreter) {
    return static_cast<Torch&>(interpreter.library());
  }  // NOLINT(*-downcast)

  // torch.cpp
  Value resolve(Symbol path) override;
  Value resolve_cpp(Symbol name) override;
  Symbol conventional_path(Symbol name) override;
  void complete(Class& type) override;
  [[nodiscard]] bool owns_namespace(std::string_view name) const override { return is_one_of(name, "torch at c10"); }
  void instantiating(const Class& type) override;
  [[nodiscard]] bool is_placeholder(const Instance& instance) const override;
  Value tensor_type() override { return in.variables.external("torch.Tensor"_sym); }
  Value is_instance(Value value, Value type) override;
  Topic topic_of(const Unknown& test) override;
  [[nodiscard]] Key key_of(const Tensor& tensor) const override { return tensor.key; }
  Class& model_class(std::string_view file, Symbol name);

  Class& function_class();

  /// Every tensor in a value, through containers and objects other than Modules.
  Vector<Tensor*> tensors_in(Value value);
  void backward(const Vector<Tensor*>& roots, Backward backward);

  Value make_tensor_of(Unknown& unknown) override { return unknowns.make_tensor_of(unknown); }
  Value call_unknown(Unknown& result, Arguments& arguments) override {
    return unknowns.call_unknown(result, arguments);
  }

  // ops.cpp
  Value apply(const Op& op, Symbol name, Arguments& arguments, Instance* layer = nullptr);
  Value apply(Symbol qualified, std::initializer_list<Value> positional);
  /// The result of an op that saves nothing.
  Tensor* derive(std::span<const Value> inputs);
  /// A write whose op saves nothing.
  void overwrite(Write write, Value source = {});
  Gradient link(GraphNode& node, Value input);
  Tensor* view_of(Tensor& source, View kind = View::Plain);

  // tensors.cpp
  Value attribute(Value object, Symbol name) override;
  bool set_attribute(Value object, Symbol name, Value value) override;
  Value operate(Operator op, Value left, Value right, bool in_place) override;
  Value deep_copy(Tensor& tensor) override;
  Value method(Tensor& tensor, Symbol name);
  void set_requires_grad(Tensor& tensor, Value flag);
  Tensor* make_parameter(Tensor* source, bool requires_grad);

  // indexing.cpp
  Value item(Value object, Value index) override;
  bool set_item(Value object, Value index, Value value) override;
  Sequence* rows(Tensor& tensor) override;
  void unpacked(Value sequence, std::size_t count) override;

  Interpreter& in;

  Assumptions& assumptions;
  Books books;
  Captures captures{*this};
  UnknownTensors unknowns{*this, in, books};
  Modules modules{*this, in, books};
  Functions functions{*this, in, books};
  Devices devices{*this, in};
  Arrays arrays{*this, in, books};
  Lineage lineage{in, books};
  Training training{*this, in, books};
  bool autocast = false;

 private:
  Value resolve_torch(std::string_view path, Symbol name);
};

/// Functions by dotted path, and methods as `Tensor.name`, that the op table cannot describe.
const NativeTable& tensor_natives();
const NativeTable& shape_natives();
const NativeTable& autograd_natives();
const NativeTable& module_natives();
const NativeTable& function_natives();
const NativeTable& device_natives();
const NativeTable& capture_natives();
const NativeTable& array_natives();
const NativeTable& kernel_natives();
const NativeTable& custom_op_natives();
const NativeTable& model_natives();
const NativeTable& training_natives();

/// The measured op of that name, as a callable.
Value op_native(Symbol qualified);
/// `Tensor.` and the name.
Symbol method_path(Symbol name);
DType dtype_of(Value value);
bool names_dtype(Assumptions& assumptions, Value value);
/// Whether it is a boolean tensor, by its dtype or else by its name.
bool is_mask(Assumptions& assumptions, Value value, int depth = 0);
/// The tensor whose `.dtype`, `.device` or `.shape` this is, or null.
const Tensor* described(Value value, Symbol property);
/// Sizes given as `f(2, 3)` or `f((2, 3))`, from argument `first` on. Null if their number is not known.
const Sequence* sizes_in(const Arguments& arguments, std::size_t first);
/// A launcher, if `function` is a Triton or Numba kernel.
Value kernel_launcher(Value function);
/// What a path such as `torch.ops.space.name` stands for, if the running file or one that it imports defines that op.
Value find_custom_op(Interpreter& in, std::string_view path);

}  // namespace torchvet
