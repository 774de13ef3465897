#pragma once

#include "analyzers/interpreter/interpreter.h"

namespace torchvet {

/// The methods that an object's users must call before `method`: those that make what it reads and the constructor has
/// not made, such as a `setup` that builds the network. They are in the order of their definitions.
Vector<Definition> find_set_up(Interpreter& in, const Instance& object, const Node& method);

}  // namespace torchvet
