#pragma once

#include "analyzers/fixes/fix.h"
#include "analyzers/fixes/journal.h"

namespace torchvet {

/// Rewrites a `forward` that masks a parameter in place, so that it computes the masked weight and uses that.
MaybeFix use_local_weight(const Journal& journal, const Write& write);

}  // namespace torchvet
