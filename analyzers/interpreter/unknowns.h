#pragma once

#include "analyzers/interpreter/run_state.h"

namespace torchvet {

/// Makes the values that a run cannot compute.
class Unknowns {
 public:
  Unknowns(Interpreter& in, RunState& state) : in_(in), state_(state) {}

  Value adopt(Unknown unknown);
  Value create(Unknown::Origin origin, Key key, Symbol name = Symbol::Empty, Value usual = {});
  /// The index of the last round of a shortened loop, which stands for all the later ones.
  Value last_round(Value usual);
  Value condition(Value subject, Key question, Value usual, bool likely, Value implies = {});
  Value negation(Value value);
  Value attribute_of(Unknown& object, Symbol name);
  Value item_of(Unknown& object, Value index);
  Value result_of(Value callee, Arguments& arguments, const char* reason = "it is not modelled");
  Value plain(Key key, Value usual = {}) { return create(Unknown::Origin::Plain, key, Symbol::Empty, usual); }
  Value anything();

 private:
  Value declared_default(Class& type, Symbol name);

  Interpreter& in_;
  RunState& state_;
};

}  // namespace torchvet
