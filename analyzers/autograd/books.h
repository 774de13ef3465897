#pragma once

#include <functional>

#include "analyzers/autograd/events.h"

namespace torchvet {

/// What autograd would know: the graph, the saved tensors, and the writes to each storage.
class Books {
 public:
  /// What becomes of a tensor that an op saves.
  enum class Saving : std::uint8_t { Checked, Unchecked, Copied };

  explicit Books(Events& events) : events_(events) {}

  Time tick() { return ++time_; }
  [[nodiscard]] Time now() const { return time_; }
  Tensor* fresh(Key key);
  /// Shares the storage and the version counter, and has no history.
  Tensor* detach(const Tensor& source, Key key);
  Tensor* view(Tensor& source, View kind, Key key);
  Tensor* data(const Tensor& source);
  /// Another of the views that one op has returned.
  static Tensor* sibling(Tensor part, std::size_t position);

  /// Notes that an op reads `input`, and where gradients are on, gives `node` an edge to it.
  Gradient link(GraphNode& node, Tensor& input, const std::function<const Site*()>& site);
  GraphNode* new_node();
  void save(GraphNode& node, Saved saved, const Site* site);
  /// `node`, if any, becomes the target's history.
  const Write& write(Write write, GraphNode* node, const Site* site);
  /// From now on, the tensors that were made and saved since `began` are safe from writes.
  void recompute_since(Time began);

  /// Has a reentrant checkpoint, which ran since `began`, reach all older history but that of its inputs by a backward
  /// of its own.
  void nest_backward(const Vector<Tensor*>& outputs, const Vector<Tensor*>& inputs, Time began, const Site* site);

  /// The node that gets the tensor's gradient, or null if it gets none.
  static GraphNode* edge_to(Tensor& tensor);
  /// The nodes at which the paths from `start` end, such as those of leaves. No path enters a node that `is_cut`.
  static Vector<const GraphNode*> sources_of(Vector<const GraphNode*> start,
                                             const std::function<bool(const GraphNode&)>& is_cut = nullptr);
  /// Calls `run_hooks` for each node with hooks, and `run_custom` for each custom Function. Returns how many nodes ran.
  std::size_t backward(const Vector<Tensor*>& roots, const Backward& backward,
                       const std::function<void(const Sequence&)>& run_hooks,
                       const std::function<void(Application&)>& run_custom);

  bool grad_mode = true;
  bool inference_mode = false;
  Saving saving = Saving::Checked;
  const ForwardCall* forward = nullptr;
  Application* application = nullptr;
  Capture* capture = nullptr;
  bool ran_backward = false;  ///< The code itself did.

 private:
  Vector<GraphNode*> reachable(const Vector<Tensor*>& roots, const Backward& backward);
  void check(const Saved& saved, const Backward& backward);
  void check_freed(const Vector<Tensor*>& roots, const Vector<GraphNode*>& nodes, const Backward& backward);

  Events& events_;
  Time time_ = 0;
  Vector<GraphNode*> saving_nodes_;
};

}  // namespace torchvet
