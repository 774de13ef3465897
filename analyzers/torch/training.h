#pragma once

#include "analyzers/autograd/books.h"
#include "analyzers/autograd/training.h"

namespace torchvet {

class Torch;

/// Keeps each parameter's `Upkeep`, and tells of what optimizers, scalers and the program do with parameters.
class Training {
 public:
  Training(Torch& torch, Interpreter& in, Books& books) : torch_(torch), in_(in), books_(books) {}

  void use_gradients(GradientsUsed::Kind kind, Value actor, const Vector<Tensor*>& parameters);
  /// The program reads the `.grad` of a tensor, or of something that is not known, or sets it to `value`.
  void touch_gradient(Value holder, Value value = {});
  void set_mode(Value module, Value training);
  void load(Value module, Value weights);
  void calling_unknown(Unknown& result, const Arguments& arguments);

 private:
  bool is_known_function(Symbol path, const Arguments& arguments);
  bool is_known_method(Unknown& receiver, Symbol name, const Arguments& arguments);

  Torch& torch_;
  Interpreter& in_;
  Books& books_;
};

}  // namespace torchvet
