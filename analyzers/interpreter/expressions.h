#pragma once

#include "analyzers/interpreter/run_state.h"

namespace torchvet {

/// Computes expressions, other than calls and operators.
class Expressions {
 public:
  Expressions(Interpreter& in, RunState& state) : in_(in), state_(state) {}

  Value compute(const Node& node);

 private:
  Value display(const Node& node, Sequence::Kind kind);
  Value dictionary(const Node& node);
  Value formatted(const Node& node);
  Value comparison(const Node& node);
  Value short_circuit(const Node& node);
  Value comprehension(const Node& node);
  void run_clauses(const Node& node, std::size_t index, Value result);
  Value run_yield(const Node& node);

  Interpreter& in_;
  RunState& state_;
};

}  // namespace torchvet
