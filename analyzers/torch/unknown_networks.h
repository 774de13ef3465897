#pragma once

#include "analyzers/autograd/books.h"

namespace torchvet {

class Torch;

/// Lets an unknown value that is used as a network, an optimizer or a gradient scaler act as one.
class UnknownNetworks {
 public:
  UnknownNetworks(Torch& torch, Interpreter& in, Books& books) : torch_(torch), in_(in), books_(books) {}

  /// Whether it, or what it is a part of, is held by the Module that is running, is annotated as a Module, or has been
  /// asked for its parameters or its mode, or is an argument that is named for one.
  bool is_part_of_network(const Unknown& callee);
  /// Stands for all the parameters of a Module that is not known.
  Tensor* hidden_parameter(Unknown& module);
  /// Gives `node` its edge to the network's parameters, and saves what most networks do. Returns whether they train.
  bool call(Unknown& network, GraphNode& node, Value input, bool input_needs_grad);
  /// Answers a method that only a Module, an optimizer or a scaler has. Gives nothing for any other.
  Value call_method(Unknown& receiver, Symbol name, Arguments& arguments);
  /// Tells of a call of the network, whose result has that node.
  void note_mode(Unknown& network, const GraphNode* node);
  /// Whether it is an unknown that has been stepped, or asked to clear its gradients.
  static bool is_optimizer(Value value);

 private:
  Tensor* parameter_in(Unknown& module);
  Vector<Tensor*> parameters_of(const Unknown& optimizer);
  void step(Unknown& optimizer, bool has_closure);
  Value state_of(Unknown& network);

  Torch& torch_;
  Interpreter& in_;
  Books& books_;
  Vector<Tensor*> hidden_parameters_;
};

}  // namespace torchvet
