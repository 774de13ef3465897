#pragma once

#include "analyzers/assumptions/conventions.h"
#include "analyzers/autograd/books.h"
#include "analyzers/interpreter/builtins.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/torch/capture/captures.h"
#include "analyzers/torch/op_table.h"

namespace torchvet {

/// What an entry point's arguments are taken to be.
struct Premises {
  bool model_inputs = false;  ///< They are given to a `forward`, so they are tensors wherever they are used like them.
  bool need_grad = true;
  bool all_on_host = false;    ///< The program never names a device.
  bool whole_program = false;  ///< Nothing that the run does not see has changed the default device.
  Value first_input;           ///< Of a `forward`. Arithmetic is enough to show that this one is a tensor.
};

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
  Value is_instance(Value value, Value type) override;
  Topic topic_of(const Unknown& test) override;
  [[nodiscard]] Key key_of(const Tensor& tensor) const override { return tensor.key; }
  Class& model_class(std::string_view file, Symbol name);
  Class& module_class();
  Class& function_class();
  [[nodiscard]] bool is_module(Value value);
  /// Every tensor in a value, through containers and objects other than Modules.
  Vector<Tensor*> tensors_in(Value value);
  void backward(const Vector<Tensor*>& roots, Backward backward);

  // unknown_tensors.cpp
  Value make_tensor_of(Unknown& unknown) override;
  Value call_unknown(Unknown& result, Arguments& arguments) override;
  /// For a value that has to be a tensor where it is used. Null if it is surely something else.
  Tensor* as_tensor(Value value);
  /// The same, but only if it is a model's input or was computed from tensors.
  Tensor* if_likely_tensor(Value value);
  /// Notes that a value that was taken for unknown is a tensor, for the next run.
  void prove_tensor(Value value);
  /// Notes that the argument which a tensor comes from was wrongly assumed to require grad, for the next run.
  void prove_gradless(Value value);
  /// Stands for all the parameters of a Module that is not known.
  Tensor* hidden_parameter(Unknown& module);
  static Tensor* history_of(const Unknown& unknown) { return unknown.whole().history; }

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

  // devices.cpp
  /// Where a new tensor is, given the `device` and `pin_memory` of the call, and where it would be without them.
  Device device_asked(const Arguments& arguments, std::optional<Device> otherwise);
  /// Where a value that has proved to be a tensor is.
  Device device_assumed(const Unknown& unknown, int depth = 0);
  /// The device that a value names, if it is not None.
  std::optional<Device> device_of(Value value);

  // indexing.cpp
  Value item(Value object, Value index) override;
  bool set_item(Value object, Value index, Value value) override;
  Sequence* rows(Tensor& tensor) override;
  void unpacked(Value sequence, std::size_t count) override;

  // modules.cpp
  Value layer_class(Symbol name);
  Value call_module(Arguments& arguments);
  void note_attribute(Instance& instance, Symbol name, Value value);

  // functions.cpp
  Value apply_function(Class& function, Arguments& arguments);
  Application* application_of(Value context);
  void run_backward(Application& application);
  void finish_applications();

  Interpreter& in;

  Assumptions& assumptions;
  Books books;
  Captures captures{*this};
  Premises premises;
  std::optional<Device> default_device;
  Vector<Value> compiled_modules;
  bool autocast = false;
  Vector<Application*> applications;

 private:
  Value resolve_torch(std::string_view path, Symbol name);
  Value call_method_of_unknown(Unknown& receiver, Symbol name, Arguments& arguments);
  Tensor* assume_argument(const Unknown& unknown, const Unknown& argument);

  Value wrap_outputs(Application& application, Value result, GraphNode* node, Gradient gradient);

  Map<Symbol, Class*> layer_classes_;
  Class* module_class_ = nullptr;
};

/// Functions by dotted path, and methods as `Tensor.name`, that the op table cannot describe.
const NativeTable& tensor_natives();
const NativeTable& shape_natives();
const NativeTable& autograd_natives();
const NativeTable& module_natives();
const NativeTable& function_natives();
const NativeTable& device_natives();
const NativeTable& capture_natives();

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
/// A launcher, if `function` is a Triton kernel.
Value kernel_launcher(Value function);

}  // namespace torchvet
