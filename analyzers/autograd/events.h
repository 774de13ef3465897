// The records of the books, and the events that autograd and Modules give rise to. `ForwardCall` and `Write` are both.
#pragma once

#include "analyzers/autograd/capture.h"
#include "analyzers/interpreter/events.h"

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
  const Tensor* copied = nullptr;    ///< The source of a `copy_`.
  bool through_array = false;        ///< NumPy makes it, on the tensor's memory.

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

struct Backward;

struct GraphNode {
  /// Its part in a loss, which is a sum of terms, each perhaps with a weight.
  enum class Form : std::uint8_t { Other, Sum, Weighted, Stack };

  Vector<GraphNode*> edges;
  Vector<Saved> saved;
  Time time = 0;
  bool is_gradient = false;      ///< `autograd.grad` made it, with `create_graph`.
  bool holds = false;            ///< It keeps something that a backward frees.
  bool shares_gradient = false;  ///< Like an addition, it hands the one gradient that it gets to all its edges.
  const Backward* freed_by = nullptr;
  Tensor* leaf = nullptr;
  Application* application = nullptr;
  Sequence* hooks = nullptr;  ///< Backward calls each with the gradient, before it runs this node.
  /// A reentrant checkpoint runs a backward of its own, which goes on into what its function took from outside.
  const Site* checkpoint = nullptr;
  Vector<Tensor*> nested_roots;

  Form form = Form::Other;
  bool is_scalar = false;
  bool is_guessed = false;         ///< It stands for a call that was not followed.
  bool is_reached = false;         ///< Some backward has run it.
  const Cut* lost_term = nullptr;  ///< Of an operand of a Sum or a Stack, which has no gradient because of that.
  const Site* lost_term_at = nullptr;

  // Scratch for a walk.
  Time visited = 0;
  bool marked = false;
};

struct Backward {
  const Site* site = nullptr;
  bool assumed = false;  ///< The code does not run it; whoever trains the code will.
  bool retains = false;
  bool accumulates = true;
  bool of_gradient = false;   ///< What it differentiates depends on a gradient that has no graph.
  Vector<Tensor*> inputs;     ///< If any, only the nodes that lead to them run.
  bool is_of_scalar = false;  ///< It is given no gradient, so what it differentiates is a single number.
};

/// One call of a custom Function.
struct Application {
  enum class Phase : std::uint8_t { Forward, Waiting, Backward };
  struct Stored {
    Symbol name;
    const Site* site;
    Vector<Value> values;      ///< What it held, containers opened, when forward returned.
    bool by_backward = false;  ///< Or else what backward has left in it.
  };

  Class* function = nullptr;
  Instance* context = nullptr;
  const Site* site = nullptr;
  const ForwardCall* forward = nullptr;
  bool may_train = true;  ///< Grad mode was on, and some input may require grad.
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
  bool has_shared_gradient = false;  ///< Another part of the graph is handed the very same tensor.
  Vector<const Write*> backward_writes;
  Value returned;
  const Site* returned_at = nullptr;
  std::size_t unpacked = 0;
  const Site* unpacked_at = nullptr;
};

/// An op is given this value.
struct Operand {
  Value value;
};

/// A call that cannot be followed is about to give `result`.
struct UnknownCall {
  Unknown& result;
  const Arguments& arguments;
};

/// An attribute of a Module is about to be set to a tensor, or to a container.
struct ModuleStore {
  Instance& module;
  Symbol name;
  Value value;
  const Vector<Tensor*>& tensors;  ///< Those in the value.
  const Site& site;
  const ForwardCall* forward;  ///< The one that is running, or null.
};

/// A backward has come to a saved tensor that `write` has changed.
struct StaleSave {
  const Saved& saved;
  const Write& write;
  const Backward& backward;
  bool swapped = false;  ///< The memory held a copy of one tensor when it was saved, and now holds one of another.
};

/// A backward is about to come to a node that an earlier one has freed.
struct FreedGraph {
  const GraphNode& freed;
  const Vector<Tensor*>& roots;
  const Vector<GraphNode*>& nodes;  ///< All that it runs, oldest first. Those that lead to a freed one are `marked`.
  const Backward& backward;
};

/// A protected view is used after `write` changed its base.
struct OutdatedView {
  const Tensor& view;
  const Write& write;
  const Site& use;
};

/// A backward is over.
struct BackwardRan {
  const Vector<Tensor*>& roots;
  const Vector<GraphNode*>& nodes;  ///< Oldest first.
  const Backward& backward;
};

/// An op saves, for its backward, a tensor that was made under `inference_mode`.
struct InferenceSaved {
  const Saved& saved;
};

/// The entry point has returned, and each Function's backward has been tried. `Application` is emitted just before.
struct RunEnded {
  bool saw_all = false;  ///< It was a script, and was followed to its end. So what it did not do is never done.
};

}  // namespace torchvet
