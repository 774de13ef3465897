#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "analyzers/autograd/tensor.h"

namespace torchvet {

/// An argument of an op. For a layer, its attributes are arguments too.
struct Slot {
  std::vector<Symbol> names;
  std::string_view fallback = "none";  ///< The token of its default.
  bool always_tensor = false;
  bool attribute = false;
};

/// What an op does for one form of its arguments. Slots are given by position in `Op::slots`.
struct OpCase {
  struct Output {
    enum class Alias : std::uint8_t { New, Same, View, Protected, Detached, Data };
    Alias alias = Alias::New;
    std::size_t slot = 0;
    DType dtype = DType::Float;
    bool differentiable = false;
  };
  struct Save {
    bool result = false;
    std::size_t index = 0;             ///< Of the slot, or of the output.
    std::vector<std::size_t> because;  ///< It is saved if any of these requires grad.
    std::array<bool, 4> copied{};      ///< By Layout: a copy is saved instead.
    bool itself = false;
  };
  enum class Rank : std::uint8_t { Unknown, Same, Zero };

  std::vector<std::pair<std::size_t, std::string_view>> conditions;
  std::string_view returns;
  std::vector<Output> outputs;
  std::vector<Symbol> fields;
  std::vector<std::size_t> writes;
  std::vector<std::size_t> no_grad;
  std::vector<std::size_t> distinct;
  std::vector<Save> saves;
  std::array<Layout, 4> layouts{};  ///< Of the result, by the Layout of the first input.
  std::array<bool, 4> copies{};     ///< By the same: the result is a copy, and no alias.
  Rank rank = Rank::Unknown;
  bool untracked = false;
  bool dense = false;
  bool holds = false;
  bool keeps_dtype = false;
  bool keeps_bool = false;
  bool autocast = false;
};

struct LayerTensor {
  Symbol name;
  bool parameter = false;
  std::vector<Symbol> needs;  ///< The constructor's flags that must be on.
};

/// A function, a tensor method or a layer.
struct Op {
  std::vector<Slot> slots;
  std::size_t positional = 0;
  std::vector<OpCase> cases;
  std::vector<Symbol> bases;
  std::vector<Slot> constructor;
  std::vector<LayerTensor> tensors;
  bool may_alias = false;  ///< For some arguments, it returns its first or a view of that.
};

/// By a name such as `torch.add` or `Tensor.add_`, or null.
const Op* find_op(Symbol qualified);
/// By a name such as `Conv2d`, or null.
const Op* find_layer(Symbol name);
/// A layer that derives from a base such as `_ConvNd`, or empty.
Symbol layer_deriving_from(Symbol base);

}  // namespace torchvet
