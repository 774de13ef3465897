#pragma once

#include "analyzers/interpreter/run_state.h"

namespace torchvet {

/// Indexing and iteration.
class Containers {
 public:
  Containers(Interpreter& in, RunState& state) : in_(in), state_(state) {}

  Value item(Value object, Value index);
  void set_item(Value object, Value index, Value value);
  void delete_item(Value object, Value index);
  Dict::Entry* find_entry(Dict& dict, Value key);
  /// Returns whether the elements were all there are.
  bool iterate(Value iterable, const Consumer& consume);
  Sequence* elements(Value iterable);
  void append(Sequence& sequence, Value value);
  /// For a change that cannot be followed: any element may have moved or gone.
  void forget_tensors(Sequence& sequence);
  void extend(Sequence& sequence, Value iterable);
  void update(Dict& dict, Value source);

 private:
  Interpreter& in_;
  RunState& state_;
};

}  // namespace torchvet
