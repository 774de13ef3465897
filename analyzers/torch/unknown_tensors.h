#pragma once

#include "analyzers/autograd/books.h"
#include "analyzers/torch/unknown_networks.h"

namespace torchvet {

/// Whether nothing but a tensor is known to have a method of that name.
bool is_tensor_only(std::string_view method);

class Torch;

/// What an entry point's arguments are taken to be.
struct Premises {
  bool model_inputs = false;  ///< They are given to a `forward`, so they are tensors wherever they are used like them.
  bool need_grad = true;
  bool all_on_host = false;    ///< The program never names a device.
  bool whole_program = false;  ///< Nothing that the run does not see has changed the default device.
  Value first_input;           ///< Of a `forward`. Arithmetic is enough to show that this one is a tensor.
  /// For a `forward`, the key of the one argument that evidently requires grad, or 0. The others are supposed to.
  std::optional<Key> trained_argument;
};

/// What holds the place of an unknown in the graph, or null.
inline Tensor* history_of(const Unknown& unknown) { return unknown.whole().maybe_tensor.history; }

/// When an unknown value is taken for a tensor, and what is then assumed of it.
class UnknownTensors {
 public:
  UnknownTensors(Torch& torch, Interpreter& in, Books& books);

  Value make_tensor_of(Unknown& unknown);
  Value call_unknown(Unknown& result, Arguments& arguments);
  /// For a value that has to be a tensor where it is used. Null if it is surely something else.
  Tensor* as_tensor(Value value);
  /// The same, but only if it is a model's input or was computed from tensors.
  Tensor* if_likely_tensor(Value value);
  /// Notes that a value that was taken for unknown is a tensor, for the next run.
  void prove_tensor(Value value);
  /// Notes that the argument which a tensor comes from was wrongly assumed to require grad, for the next run.
  void prove_gradless(Value value);

  UnknownNetworks networks;
  Premises premises;

 private:
  Value call_method_of_unknown(Unknown& receiver, Symbol name, Arguments& arguments);
  bool keeps_graph(const Unknown* callee, bool is_network);
  void note_gap(const Unknown& result);
  Tensor* assume_argument(const Unknown& unknown, const Unknown& argument);

  Torch& torch_;
  Interpreter& in_;
  Books& books_;
};

}  // namespace torchvet
