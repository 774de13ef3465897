#pragma once

#include "analyzers/autograd/books.h"

namespace torchvet {

class Torch;

/// Custom autograd Functions: `apply`, the context, and the backward.
class Functions {
 public:
  Functions(Torch& torch, Interpreter& in, Books& books) : torch_(torch), in_(in), books_(books) {}

  Value apply(Class& function, Arguments& arguments);
  Application* application_of(Value context);
  void run_backward(Application& application);
  void finish();

  Vector<Application*> applications;

 private:
  Value wrap_outputs(Application& application, Value result, GraphNode* node, Gradient gradient);
  void watch_dicts(const Application& application);
  void note_leftovers();

  /// An entry that a backward has set, in a dict on its context.
  struct Posted {
    Application* application;
    Symbol name;  ///< Of the context's attribute.
    const Dict* dict;
    Value value;
    const Site* site;
  };

  Torch& torch_;
  Interpreter& in_;
  Books& books_;
  Vector<Posted> posted_;
  bool watches_dicts_ = false;
};

}  // namespace torchvet
