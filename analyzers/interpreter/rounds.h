#pragma once

#include "analyzers/interpreter/value.h"

namespace torchvet {

/// A long `range` runs only its first and last rounds. If the loop has a write that neither reaches, as under
/// `if step % 10 == 5:`, this adds a round that does.
void add_telling_rounds(Interpreter& in, const ast::For& loop, Value iterable);

}  // namespace torchvet
