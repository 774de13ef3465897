// The events of training: what is done with optimizers, modes, losses and weights.
#pragma once

#include "analyzers/autograd/events.h"

namespace torchvet {

/// Something is done to the gradients of some parameters, or with them.
struct GradientsUsed {
  enum class Kind : std::uint8_t {
    Held,     ///< An optimizer is given them.
    Cleared,  ///< By `zero_grad`.
    Clipped,
    Stepped,
    Handled,  ///< By hand, or by a call that was not followed. Anything may have been done.
  };

  Kind kind;
  Value actor;                        ///< The optimizer or the Module, which may be unknown.
  const Vector<Tensor*>& parameters;  ///< Those that are known.
  const Site& site;
};

/// A gradient scaler is used.
struct ScalerUsed {
  enum class Kind : std::uint8_t { Scale, Unscale, Step };

  Kind kind;
  Value scaler;
  const Site& site;
};

/// The program calls `train` or `eval` on a Module, or on an unknown network.
struct ModeSet {
  Value module;
  std::optional<bool> training;
  const Site& site;
};

/// A layer whose work depends on its mode has been called. An unknown network is taken to have one.
struct ModalLayerUsed {
  Value layer;
  bool training = true;
  const GraphNode* node = nullptr;  ///< Of its result.
  const Site& site;
};

/// An op that drops elements at random is called, unless its arguments turn that off.
struct DropoutApplied {
  Symbol op;
  const Instance* layer = nullptr;
  Value rate;      ///< Missing if it is the default, which is not zero.
  Value training;  ///< Missing if it is not given.
  const Site& site;
};

/// A loss, or a test of equality between two tensors, is applied.
struct ResultScored {
  Symbol op;
  std::optional<Scores::Kind> expected;  ///< What it takes, if it matters.
  const Tensor& input;
  bool is_reduced = true;
  const Site& site;
};

/// Outside any `forward`, an addition has made this node.
struct Summed {
  const GraphNode& node;
  const Site& site;
};

/// Any Module, even a layer of torch, has been called.
struct ModuleReturned {
  Instance& module;
  Value input;
  Value result;
  Time began = 0;
  bool is_outermost = false;
};

/// The program sets an attribute of a Module to a tensor, a container or an object.
struct MemberSet {
  Instance& module;
  Symbol name;
  Value value;
  const Site& site;
};

/// The program gives an unknown network a layer, which is taken to replace one of its own.
struct LayerAttached {
  Value network;
  Symbol name;
  Value layer;
  const Site& site;
};

/// `to` or `cuda` has given back a parameter, which it would copy if that were on another device.
struct ParameterMoved {
  const Tensor& parameter;
  bool names_gpu = false;
  const Site& site;
};

/// Weights are put into a Module, or written to a file.
struct WeightsUsed {
  const Vector<Tensor*>& weights;
  const Vector<Tensor*>* loaded_into = nullptr;  ///< Null if they are saved.
  const Site& site;
};

/// A reentrant checkpoint has no input that needs a gradient, so its result gets none.
struct CheckpointCut {
  const Vector<Tensor*>& outputs;
  Time began = 0;
  const Site& site;
};

/// A `DistributedDataParallel` is made, or is called.
struct ReplicaUsed {
  Instance& wrapper;
  bool is_call = false;
  const Site& site;
};

}  // namespace torchvet
