#pragma once

#include "analyzers/autograd/capture.h"

namespace torchvet {

/// A call of a Module, with its hooks.
struct ForwardCall {
  Instance* module = nullptr;
  Arguments arguments;
  const Site* site = nullptr;
  const ForwardCall* outer = nullptr;
  Time began = 0;
  const Function* forward = nullptr;
  Capture* capture = nullptr;
};

struct Write {
  enum class Kind : std::uint8_t {
    Explicit,    ///< `x += y`, `x[i] = y`, `x.op_()`, `out=x`, a collective or a kernel.
    Requested,   ///< By `inplace=True`.
    Internal,    ///< By an op or a layer that does not say so.
    Optimizer,   ///< By `step()` or `load_state_dict()`.
    Reassigned,  ///< `x.data = y`.
  };

  Tensor* target = nullptr;
  Kind kind = Kind::Explicit;
  Symbol op = Symbol::Empty;
  const Site* layer = nullptr;  ///< Where the layer that writes was made.
  Gradient source;              ///< Of what is written.
  bool tracked = true;          ///< Grad mode is on, and autograd records the write.
  bool versioned = true;        ///< It bumps the target's version counter.
  bool needs_dense = false;     ///< It refuses an expanded target.
  bool scatters = false;
  const Tensor* distinct = nullptr;  ///< A source that may not overlap the target.

  // Filled in by the books.
  const Site* site = nullptr;
  const GraphNode* node = nullptr;  ///< Where autograd records it.
  Time time = 0;
  bool grad_mode = true;
  const ForwardCall* forward = nullptr;
  Application* application = nullptr;
  const Capture* capture = nullptr;
};

struct Saved {
  enum class Role : std::uint8_t { Input, Result, State };

  const Tensor* tensor = nullptr;
  Symbol op = Symbol::Empty;
  Role role = Role::Input;
  bool itself = false;  ///< The tensor is kept, and not a view of it, so assigning its `.data` changes what is kept.
  std::size_t position = 0;

  // Filled in by the books.
  const Storage* storage = nullptr;
  const Saved* previous = nullptr;  ///< Of the same storage.
  const Site* site = nullptr;
  Time time = 0;
  Time until = 0;  ///< If set, later writes do no harm, since backward computes the tensor again.
  bool checked = true;
};

/// Whether PyTorch's version check sees that this write spoils this save.
inline bool is_detected(const Saved& saved, const Write& write) {
  return saved.checked && write.versioned && write.target->counter == saved.tensor->counter;
}

struct GraphNode {
  Vector<GraphNode*> edges;
  Vector<Saved> saved;
  Time time = 0;
  bool is_gradient = false;  ///< `autograd.grad` made it, with `create_graph`.
  bool holds = false;        ///< It keeps something that a backward frees.
  const Site* freed_by = nullptr;
  bool freed_by_grad = false;     ///< That is a call of `autograd.grad`.
  const Site* kept_at = nullptr;  ///< Where its result was stored on a Module.
  bool kept_alone = false;        ///< It was stored as it is, and not in a container.
  Tensor* leaf = nullptr;
  Application* application = nullptr;
  Sequence* hooks = nullptr;  ///< Backward calls each with the gradient, before it runs this node.

  // Scratch for a walk.
  Time visited = 0;
  bool marked = false;
};

/// Where a Module kept the tensor that leads a backward into a freed graph, if one did.
struct Carried {
  const Site* site = nullptr;
  bool can_detach = false;  ///< It is one tensor, and no gradient depends on a path through it alone.
};

struct Backward {
  const Site* site = nullptr;
  bool assumed = false;  ///< The code does not run it; whoever trains the code will.
  bool retains = false;
  bool accumulates = true;
  bool of_gradient = false;  ///< What it differentiates depends on a gradient that has no graph.
  Vector<Tensor*> inputs;    ///< If any, only the nodes that lead to them run.
};

/// One call of a custom Function.
struct Application {
  enum class Phase : std::uint8_t { Forward, Waiting, Backward };
  struct Stored {
    Symbol name;
    const Site* site;
    Vector<Value> values;  ///< What it held, containers opened, when forward returned.
  };

  Class* function = nullptr;
  Instance* context = nullptr;
  const Site* site = nullptr;
  const ForwardCall* forward = nullptr;
  Phase phase = Phase::Forward;
  Time finished = 0;
  Arguments inputs;
  std::size_t optional_inputs = 0;  ///< How many of them a caller might leave out.
  Vector<Value> outputs;
  bool outputs_known = false;  ///< In number.
  Vector<const Tensor*> differentiable;
  Vector<Value> dirty;
  Vector<Value> constant;
  Sequence* saved = nullptr;
  const Site* saved_at = nullptr;
  Vector<Stored> stored;
  Vector<const Write*> forward_writes;

  int backwards = 0;
  const Site* backward_definition = nullptr;
  Vector<const Tensor*> gradients;
  Vector<const Write*> backward_writes;
  Value returned;
  const Site* returned_at = nullptr;
  std::size_t unpacked = 0;
  const Site* unpacked_at = nullptr;
};

/// What the engine tells the rules. Nothing that they do changes the run.
class Events {
 public:
  Events() = default;
  Events(const Events&) = delete;
  Events& operator=(const Events&) = delete;
  virtual ~Events() = default;

  virtual void wrote(const Write& write) = 0;
  /// A backward has come to a saved tensor that `write` has changed.
  virtual void found_stale(const Saved& saved, const Write& write, const Backward& backward) = 0;
  /// A backward has come to a freed node.
  virtual void found_freed(const GraphNode& node, const Carried& carried, const Backward& backward) = 0;
  /// A protected view is used after `write` changed its base.
  virtual void used_outdated_view(const Tensor& view, const Write& write, const Site& use) = 0;
  /// A second call of a Module has made the same change to a parameter as the first.
  virtual void changed_parameter_again(const Write& write) = 0;
  virtual void replaced_parameter_again(const Site& site, Symbol name) = 0;
  /// The run is over, and this Function's backward has been tried.
  virtual void applied(const Application& application) = 0;

  /// The run has come to a capture or a replay.
  virtual void passed(const Site& site) = 0;
  virtual void met_obstacle(const Obstacle& obstacle) = 0;
  virtual void replayed_old_input(const ReboundInput& input) = 0;
  virtual void froze(const FrozenValue& value) = 0;
  virtual void read_overwritten_output(const Kept& kept, const Site& use) = 0;
};

}  // namespace torchvet
