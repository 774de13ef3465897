#pragma once

#include "analyzers/autograd/events.h"
#include "analyzers/fixes/fix.h"

namespace torchvet {

/// Rewrites a `forward` that masks a parameter in place, so that it computes the masked weight and uses that.
MaybeFix use_local_weight(const Write& write);

}  // namespace torchvet
