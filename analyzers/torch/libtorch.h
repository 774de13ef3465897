#pragma once

#include "analyzers/interpreter/value.h"

namespace torchvet {

/// Turns the `TensorOptions`, device or dtype at the end of a C++ call into the keywords that Python would pass.
void name_options(Symbol callee, Arguments& arguments);

}  // namespace torchvet
