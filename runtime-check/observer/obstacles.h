// Which ops keep a CUDA graph from being captured (TV401, TV402). It asks nothing of CUDA.
#pragma once

#include <optional>

#include "log.h"
#include "ops.h"

namespace torchvet::observer {

/// `op` is `outer`, which the program called, or runs within it. `device` is the one that is captured: where a CPU
/// stands in for a GPU, what only its own kernels read on the host is left out.
std::optional<Fault> find_obstacle(const Op& op, Arguments arguments, const Op& outer, c10::DeviceType device);

}  // namespace torchvet::observer
