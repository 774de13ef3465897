// What torch's API does, as far as the syntax of a use can tell. It comes from the op table, and from short tables here
// for what is no op.
#pragma once

#include "analyzers/semantic/effect.h"
#include "grammar/views.h"

namespace torchvet {

/// Whether a dotted path names an op, a layer, or something else of torch that has an effect.
bool is_torch_api(Symbol path);
/// Whether the op, such as `Tensor.add` or `torch.relu`, returns a tensor and changes nothing unless it is asked to.
bool only_computes(Symbol op);
/// The path that `nn`, `F` or `Linear` stands for where nothing binds it, as after a star import. Else empty.
Symbol usual_import(Symbol name);

/// Of naming something by its dotted path, whether it is called or handed on.
Effect effect_of_path(Symbol path);
/// Of an attribute of a value that is not known, such as `x.add_`.
Effect effect_of_attribute(Symbol name);
/// What the arguments of a call add, as `True` does in `nn.ReLU(True)`. The callee's `path` may be empty.
Effect effect_of_arguments(const ast::Call& call, Symbol path);
/// Whether it is a mode of `torch.compile` that uses CUDA graphs.
bool is_capturing_mode(std::string_view text);

/// The grad mode that a decorator or a context manager sets, if it sets a constant one.
std::optional<bool> grad_mode_of(const Node& manager, Symbol path);
/// Whether a method of that name takes a hook which backward runs, with grad mode off.
bool takes_backward_hook(Symbol method);
/// Whether a method of that name is what a framework calls to train.
bool is_training_method(Symbol name);

}  // namespace torchvet
