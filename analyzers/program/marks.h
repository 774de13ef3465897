#pragma once

#include <bitset>
#include <vector>

#include "grammar/ast.h"
#include "grammar/flat_map.h"

namespace torchvet {

/// What each piece of a file may do, judging by its syntax and by the names of the file's own definitions.
/// This only chooses what to run: no finding rests on it.
class Marks {
 public:
  explicit Marks(const Tree& tree);

  /// It may write in place or run a backward. For a class, constructing or calling it may.
  [[nodiscard]] bool may_write(const Node& node) const { return has(node, kWrites); }
  /// A function or a class that may write to what it is given.
  [[nodiscard]] bool may_write_input(const Node& node) const { return has(node, kWritesInput); }
  /// A class whose `forward` stores something on `self`.
  [[nodiscard]] bool keeps_state(const Node& node) const { return has(node, kKeepsState); }
  /// It may capture a CUDA graph, or compile in a mode that does.
  [[nodiscard]] bool may_capture(const Node& node) const { return has(node, kCaptures); }
  [[nodiscard]] bool yields(const Node& node) const { return has(node, kYields); }
  /// Whether a node has the same marks as one in another tree.
  [[nodiscard]] bool agree(const Node& node, const Marks& others, const Node& other) const {
    return bits_[tree_.index(node)] == others.bits_[others.tree_.index(other)];
  }

 private:
  using Bits = std::uint8_t;
  static constexpr Bits kWrites = 1;
  static constexpr Bits kWritesInput = 2;
  static constexpr Bits kKeepsState = 4;
  static constexpr Bits kYields = 8;
  static constexpr Bits kSetsUp = 16;  ///< It makes or initialises a parameter, which is expected of a constructor.
  static constexpr Bits kMakesWriter = 32;  ///< It makes a layer that writes when it is called.
  static constexpr Bits kCaptures = 64;

  [[nodiscard]] bool has(const Node& node, Bits bits) const { return (bits_[tree_.index(node)] & bits) != 0; }
  [[nodiscard]] Bits own_bits(const Node& node) const;
  [[nodiscard]] Bits class_bits(const Node& type) const;
  [[nodiscard]] bool writes_parameter(const Node& function) const;
  bool propagate();
  /// Returns whether any of the bits is new.
  bool mark_callable(Symbol name, Bits bits);

  const Tree& tree_;
  std::vector<Bits> bits_;
  FlatMap<Symbol, Bits> callables_;  ///< What a call of that name may do.
  std::bitset<1024> may_be_callable_;
  FlatMap<Symbol, Bits> classes_;
};

}  // namespace torchvet
