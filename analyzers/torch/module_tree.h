// Walks through Modules as `modules()` and `parameters()` do. Unlike the models, this changes nothing of a run.
#pragma once

#include "analyzers/autograd/tensor.h"

namespace torchvet {

/// The value if it is a Module, else null.
Instance* as_module(Value value);
/// The Module and all that are registered below it, each once.
Vector<Instance*> registered_modules(Instance& root);
/// For an unknown network, the one tensor that stands for its parameters, if it has been needed, and those of the
/// layers that the program has given it.
Vector<Tensor*> registered_parameters(Value module);
/// The leaves that require grad or are parameters, in a tensor, a Module, or any container or object that has them.
Vector<Tensor*> parameters_within(Value value);
/// Nothing if it is not known.
std::optional<bool> is_training(const Instance& module);
/// Whether its class, or a base of it, is the class of that name in torch.
bool is_torch_class(const Instance& object, Symbol name);

/// No program can spell this attribute, under which an unknown network has its parameter.
inline Symbol parameter_mark() { return "?parameter"_sym; }

}  // namespace torchvet
