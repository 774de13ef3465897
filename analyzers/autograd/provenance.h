// Where a tensor's values came from, as far as the faults of training depend on it.
#pragma once

#include "analyzers/interpreter/value.h"

namespace torchvet {

struct GraphNode;

/// Orders the saves and writes of a run. It stands in for version numbers: a save is stale if a write came later.
using Time = std::uint32_t;

/// A place where a value that needed a gradient was turned into one that passes none back.
struct Cut {
  enum class Kind : std::uint8_t {
    Detach,    ///< `detach()`, `.data` or `Variable`.
    Number,    ///< `item()`, `tolist()`, `float()` or NumPy.
    Copy,      ///< `torch.tensor` and its kin.
    Discrete,  ///< `argmax`, a comparison or a cast to integers.
    Gather,    ///< A collective.
    Gradient,  ///< `autograd.grad` without `create_graph`.
  };

  Kind kind = Kind::Detach;
  const Site* site = nullptr;
  const GraphNode* source = nullptr;  ///< Where the gradient would have gone.
  Key key = 0;                        ///< Of the value, which is the same wherever the same expression is cut.
  bool is_operand = false;            ///< The value also goes into a term that trains, so the cut is meant.
};

/// An alias of a parameter that is outside the graph, such as an entry of `state_dict()`.
struct Snapshot {
  const Site* site = nullptr;
  Time time = 0;
  Time first = 0;  ///< When that site first took one.
};

/// What the numbers of a classifier's result mean, and the op that made them so.
struct Scores {
  enum class Kind : std::uint8_t { Logits, Probabilities, LogProbabilities };

  Kind kind = Kind::Logits;
  Symbol op = Symbol::Empty;
  const Site* site = nullptr;
  const Site* layer = nullptr;  ///< Where it was made, if the op is a layer.
};

/// What the program has done for a leaf that requires grad.
struct Upkeep {
  const Site* optimizer = nullptr;  ///< Where one was last given it.
  bool has_had_gradient = false;
  bool is_stepped = false;
  bool is_listed = false;  ///< The program has had it from `parameters()`.
  /// Its gradient was used by hand, or it was given to code that was not followed, which may do anything for it.
  bool is_handled = false;
  bool is_loaded = false;  ///< Its values are from a checkpoint, or are a copy of another's.
};

}  // namespace torchvet
