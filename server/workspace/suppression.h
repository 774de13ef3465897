#pragma once

#include "analyzers/finding.h"

namespace torchvet {

/// Whether a comment on one of the finding's lines, or one for the whole file, turns it off.
bool is_suppressed(const Finding& finding);
/// The edit that adds such a comment, or adds the finding's code to one. Nothing if none of its lines can take one.
std::optional<Edit> suppression_of(const Finding& finding);

}  // namespace torchvet
