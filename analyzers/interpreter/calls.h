#pragma once

#include "analyzers/interpreter/run_state.h"

namespace torchvet {

/// Calls the functions that are written in Python.
class Calls {
 public:
  Calls(Interpreter& in, RunState& state) : in_(in), state_(state) {}

  Value evaluate_call(const Node& node);
  Value call_function(Function& function, Arguments& arguments);
  Value default_of(Function& function, const Node& parameter);
  Value run_body(Frame& frame);
  Value decorate(const Node& definition, Value value);

 private:
  void bind_parameters(Frame& frame, Arguments& arguments);
  [[nodiscard]] bool too_deep(const Function& function) const;
  Value run_unless_idle(Frame& frame);

  Interpreter& in_;
  RunState& state_;
};

}  // namespace torchvet
