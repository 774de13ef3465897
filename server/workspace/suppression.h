#pragma once

#include "analyzers/finding.h"

namespace torchvet {

/// Whether a comment on one of the finding's lines, or one for the whole file, turns it off.
bool is_suppressed(const Finding& finding);

}  // namespace torchvet
