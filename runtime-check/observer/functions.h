// The writes of the project's custom Functions (TV303 to TV305). What they keep on `ctx` is the agent's to find.
#pragma once

#include "writes.h"

namespace torchvet::observer {

void watch_function(const std::string& name);
bool is_watched_function(std::string_view name);

/// One call of a Function's forward, or of its backward.
class FunctionCall {
 public:
  /// `inputs` are forward's arguments, or the incoming gradients.
  FunctionCall(Arguments inputs, bool is_backward, const Place* caller);

  void wrote(const at::Tensor& target, const Op& op, const Place& place);
  void marked_dirty(const at::Tensor& tensor);
  /// When forward is over.
  void check_inputs() const;
  /// When backward is over, for each tensor that forward has saved.
  void check_saved(const at::Tensor& saved, const Place* saved_at) const;

 private:
  struct Part {
    WeakStorage storage;
    Bounds bounds;
    const Op* op = nullptr;
    const Place* place = nullptr;
  };

  /// One storage gives one finding, at the first of these.
  [[nodiscard]] std::vector<const Place*> writers_of(const Bounds& memory) const;

  bool is_backward_;
  bool is_recorded_ = false;  ///< Without a node, forward may take a path that training does not.
  const Place* caller_;
  std::vector<Part> inputs_;
  std::vector<Part> writes_;
};

}  // namespace torchvet::observer
