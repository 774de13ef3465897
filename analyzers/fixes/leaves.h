#pragma once

#include "analyzers/fixes/fix.h"
#include "analyzers/fixes/journal.h"

namespace torchvet {

/// Mends a write to a leaf that requires grad: under `no_grad` if it is an update, and out of place if it is a step of
/// a computation.
Proposal mend_write_to_leaf(const Journal& journal, const Write& write);

}  // namespace torchvet
