#pragma once

#include "analyzers/fixes/fix.h"
#include "analyzers/fixes/journal.h"

namespace torchvet {

/// Mends a write that autograd forbids because of how `view` was made: out of place if nobody else can see the write,
/// and otherwise by making a view of the same elements that may be written.
Proposal mend_protected_view(const Journal& journal, const Write& write, const Tensor& view);

}  // namespace torchvet
