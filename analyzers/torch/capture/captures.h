#pragma once

#include "analyzers/torch/capture/host_values.h"
#include "analyzers/torch/capture/obstacles.h"
#include "analyzers/torch/capture/static_tensors.h"

namespace torchvet {

/// The CUDA graphs of a run. It starts to watch the interpreter at the first, and tells its parts what they need.
class Captures final : public Watcher {
 public:
  explicit Captures(Torch& torch) : obstacles(torch), torch_(torch), tensors_(torch, all_), numbers_(torch, all_) {}

  void begin(Capture::Kind kind, Value graph);
  void end();
  void replay(Value graph);
  /// Calls what `torch.compile` has made in a mode with CUDA graphs.
  Value call_compiled(const Instance& compiled, Value function, Arguments& arguments);
  void mark_step() { marked_steps_ = true, step_is_new_ = true; }
  /// Whether ops are being recorded, and so must obey the capture table.
  [[nodiscard]] bool recording() const;
  [[nodiscard]] const Vector<Capture*>& all() const { return all_; }

  /// An op is given this value.
  void used(Value value) {
    if (!all_.empty()) note_use(value);
  }
  /// Sees a call that cannot be followed, before its result is made.
  void calling_unknown(Unknown& result, const Arguments& arguments);

  Value call(const Native& native, Arguments& arguments) override;
  void read(Value value, Reading reading) override;
  Value store(const Place& place, Value old, Value value) override;
  Value keep(Value value) override { return all_.empty() ? value : tensors_.keep(value); }
  std::optional<bool> presume(const Unknown& test) override;
  void left(const Node& manager) override;

  Obstacles obstacles;
  bool replayed_again = false;  ///< Some graph has been replayed more than once.

 private:
  Capture& add(Capture::Kind kind, Value graph, const Site* site);
  [[nodiscard]] Capture* find(Value graph) const;
  void count_replay(Capture& capture);
  void note_use(Value value);

  Torch& torch_;
  Vector<Capture*> all_;
  StaticTensors tensors_;
  HostValues numbers_;
  bool marked_steps_ = false;
  bool step_is_new_ = false;
  const GraphNode* pending_backward_ = nullptr;  ///< Of the last compiled call.
};

}  // namespace torchvet
