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
  /// As `iter` does.
  Generator* iterator(Value iterable);
  /// As `next` does. Gives nothing at the end.
  Value advance(Generator& generator);
  /// The generator whose body is running in this frame, if any.
  [[nodiscard]] Generator* generator_in(const Frame& frame) const;
  void append(Sequence& sequence, Value value);
  /// For a change that cannot be followed: any element may have moved or gone.
  void forget_tensors(Sequence& sequence);
  void extend(Sequence& sequence, Value iterable);
  void update(Dict& dict, Value source);
  /// Brings a view of a dict up to date.
  void refresh(Sequence& view);
  /// For a constant that a shortened loop, or the like, may have left wrong. Anything else is returned as it is.
  Value doubted(Value value);
  /// Call these before and after a call that cannot be followed, which may consume or change what it is given.
  void before_unknown_call(Arguments& arguments);
  void after_unknown_call(Unknown& callee, const Arguments& arguments, bool is_statement);

 private:
  Value sequence_item(Sequence& sequence, Value index);
  void replace_slice(Sequence& sequence, const Slice& slice, const Sequence* replacement);
  bool run_through(const Sequence& sequence, std::size_t& next, const Consumer& consume);
  void run_generator(Generator& generator, const Consumer& consume);
  bool run_body(Generator& generator, const Consumer& consume);
  bool run_enumerate(Generator& generator, const Consumer& consume);
  bool run_zip(Generator& generator, const Consumer& consume);
  Value iterated_part(Value object);
  Sequence* stand_ins(Value iterable);

  Interpreter& in_;
  RunState& state_;
  Vector<Generator*> running_;
};

}  // namespace torchvet
