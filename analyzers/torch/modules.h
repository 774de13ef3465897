#pragma once

#include "analyzers/autograd/books.h"

namespace torchvet {

class Torch;

/// Calls Modules, and makes the classes of the layers in the op table.
class Modules {
 public:
  Modules(Torch& torch, Interpreter& in, Books& books) : torch_(torch), in_(in), books_(books) {}

  Class& module_class();
  [[nodiscard]] bool is_module(Value value);
  Value layer_class(Symbol name);
  Value call(Arguments& arguments);
  void note_attribute(Instance& instance, Symbol name, Value value);

  Vector<Value> compiled_modules;

 private:
  Value run_forward(Instance* module, Arguments& inputs);

  Torch& torch_;
  Interpreter& in_;
  Books& books_;
  Map<Symbol, Class*> layer_classes_;
  Class* module_class_ = nullptr;
  int running_ = 0;
};

}  // namespace torchvet
