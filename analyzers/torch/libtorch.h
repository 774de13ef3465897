#pragma once

#include "analyzers/assumptions/conventions.h"
#include "analyzers/interpreter/value.h"

namespace torchvet {

/// Turns the `TensorOptions`, device or dtype at the end of a C++ call into the keywords that Python would pass.
void name_options(Assumptions& assumptions, Symbol callee, Arguments& arguments);

}  // namespace torchvet
