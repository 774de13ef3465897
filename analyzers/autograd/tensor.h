#pragma once

#include "analyzers/autograd/provenance.h"

namespace torchvet {

struct Application;
struct Capture;
struct GraphNode;

struct Saved;
struct Write;

/// `Float` is the one floating type that a program uses unless it says otherwise.
enum class DType : std::uint8_t { Unknown, Float, Half, Double, Integer, Bool };
/// `Shared` is wherever the model is, which in a capture is the GPU. `Either` has shown signs of both.
enum class Device : std::uint8_t { Shared, Host, Pinned, Either };
/// Enough of the strides to tell a view from a copy.
enum class Layout : std::uint8_t { Contiguous, Transposed, Permuted, Strided };
/// How a view was made. Autograd cannot rewrite the history of any but a plain one.
enum class View : std::uint8_t { Plain, OneOfMany, WithoutGrad, FromFunction, FromHook };

/// Why a tensor requires grad.
struct Gradient {
  bool certain = false;  ///< It depends on a parameter, or on something that asked for a gradient.
  bool of_gradient =
      false;        ///< It depends on what `autograd.grad` gave without `create_graph`, which passes nothing on.
  Key assumed = 0;  ///< It depends on this value, which is only assumed to require grad.

  bool is_open = false;       ///< It depends on a value of which nothing is known, so it may require grad after all.
  bool is_wide_open = false;  ///< That value is more than a setting, such as a weight from a configuration.

  Cut* cut = nullptr;  ///< It depends on a value whose gradient was cut off.

  [[nodiscard]] bool needed() const { return certain || assumed != 0; }
  void include(Gradient other) {
    certain |= other.certain;
    of_gradient |= other.of_gradient;
    is_open |= other.is_open;
    is_wide_open |= other.is_wide_open;
    if (assumed == 0) assumed = other.assumed;
    if (cut == nullptr) cut = other.cut;
  }
};

struct Storage {
  Vector<const Write*> writes;
  Tensor* parameter = nullptr;
  Time born = 0;
  Time read = 0;
  Time saved = 0;  ///< When it first was.
  const Saved* last_save = nullptr;
  const Site* escaped = nullptr;       ///< Where a call that was not followed was given it, with grad mode on.
  const Site* may_repeat = nullptr;    ///< Where it got a view whose sizes decide whether it repeats elements.
  const Unknown* unknown = nullptr;    ///< What it was before it proved to be a tensor.
  const Capture* output_of = nullptr;  ///< It was allocated in that capture.
  const Storage* may_be = nullptr;     ///< It is taken for a copy of that, but with other dtypes or strides it is none.
  bool borrowed = false;               ///< It may be the memory of a NumPy array, or of another buffer.

  bool is_buffer = false;  ///< A Module was given it outside any `forward`, so it outlives a step.

  const Node* copied_at = nullptr;        ///< The expression that made it, surely as a copy.
  const Node* maybe_copied_at = nullptr;  ///< The same, where it is only taken for a copy.
  const Site* inference = nullptr;        ///< Where it was made, if that was under `inference_mode`.
  const Scores* scores = nullptr;

  /// The same for all the storages that may be one.
  [[nodiscard]] const Storage& memory() const { return may_be != nullptr ? *may_be : *this; }
};

/// Which elements of its storage a view covers, as far as is needed to see that two views overlap.
struct Region {
  Key key = 0;     ///< Of the indexing that led to it; 0 is the whole.
  Key within = 0;  ///< The key of the tensor that was indexed last.
  Value index;     ///< That index, where it was a single integer or slice.
  int axis = 0;    ///< Names the one dimension along which it was cut last, or is 0.
};

struct Tensor {
  Storage* storage = nullptr;
  Time counter = 0;        ///< Names its version counter, which `detach` shares and `.data` does not.
  Tensor* base = nullptr;  ///< For a view, the tensor that holds its history.
  GraphNode* node = nullptr;
  GraphNode* accumulator = nullptr;
  Gradient gradient;

  Key key = 0;
  Time born = 0;
  DType dtype = DType::Unknown;
  Device device = Device::Shared;
  Layout layout = Layout::Contiguous;
  int rank = -1;
  const Sequence* shape = nullptr;
  bool has_unit_dimension = false;  ///< It was given one, as by `unsqueeze`.
  Region region;
  std::uint16_t expanded = 0;  ///< The dimensions among which at least one repeats its elements.
  View view = View::Plain;
  const Site* origin = nullptr;  ///< Where it became a parameter, a leaf, or a view that a write may not go through.

  bool parameter = false;
  bool through_data = false;
  bool presumed = false;  ///< It has only been used as a number could be.

  const Write* reassigned = nullptr;  ///< The last `.data = ...`.
  const Tensor* cast_from = nullptr;
  const Tensor* viewed = nullptr;  ///< The tensor on the same storage that it was taken from.
  Tensor* grad = nullptr;
  const Snapshot* snapshot = nullptr;
  Upkeep upkeep;
  Attributes attributes;

  [[nodiscard]] Tensor& owner() { return base != nullptr ? *base : *this; }
  [[nodiscard]] const Tensor& owner() const { return base != nullptr ? *base : *this; }
  [[nodiscard]] bool requires_grad() const { return owner().gradient.needed(); }
  [[nodiscard]] bool is_leaf() const { return base == nullptr ? node == nullptr : !requires_grad(); }
  [[nodiscard]] bool on_host() const { return device == Device::Host || device == Device::Pinned; }
  [[nodiscard]] bool is_integral() const { return dtype == DType::Integer || dtype == DType::Bool; }
};

}  // namespace torchvet
