#pragma once

#include "analyzers/autograd/books.h"

namespace torchvet {

class Torch;

/// The NumPy arrays that share a tensor's memory. Each is an unknown to the interpreter, and only its writes count.
class Arrays {
 public:
  Arrays(Torch& torch, Interpreter& in, Books& books) : torch_(torch), in_(in), books_(books) {}

  /// The elements that the value covers, or null if it is no such array.
  [[nodiscard]] Tensor* memory_of(Value value) const;
  /// A new array with the elements of this tensor.
  Value over(const Tensor& tensor);
  /// Gives a new tensor the memory of `array`. An unknown that `is_sure` to be an array becomes one of these.
  void share(Value array, Tensor& tensor, bool is_sure);
  void write(Tensor& memory);

  Value attribute(Value array, Symbol name);
  /// Gives nothing if no such array is an operand, or if a tensor is and decides the result.
  Value operate(Operator op, Value left, Value right, bool in_place);

 private:
  void add(Unknown& array, const Tensor& tensor);

  Torch& torch_;
  Interpreter& in_;
  Books& books_;
  Map<const Unknown*, Tensor*> memories_;
};

}  // namespace torchvet
