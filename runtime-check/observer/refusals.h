// The writes that PyTorch refuses (TV102 to TV104). The arguments are gone once an op has raised, so the cause is
// worked out before it runs, and reported only if it then does raise.
#pragma once

#include <optional>

#include "log.h"
#include "ops.h"

namespace torchvet::observer {

std::optional<Fault> foresee_refusal(const Op& op, Arguments arguments, const Place& place);

}  // namespace torchvet::observer
