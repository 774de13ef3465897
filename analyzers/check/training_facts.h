// What the hover says of gradients and optimizers. Only the end of a run can tell.
#pragma once

#include "analyzers/check/inspection.h"
#include "analyzers/torch/torch.h"

namespace torchvet {

/// A sentence that is to be followed by that place, if it is one that users can see.
Label fact_at(const Site* site, std::string message);

/// Adds, once the run has ended, whether a gradient flows through the tensor as it is now.
void add_gradient_flow(Torch& torch, Tensor& tensor, std::optional<Inspection>& inspection);
/// Describes a Module, or a container of layers or parameters, whose code is `name`. Leaves any other value alone.
void describe_layer(Torch& torch, Value value, const std::string& name, Range range,
                    std::optional<Inspection>& inspection);

}  // namespace torchvet
