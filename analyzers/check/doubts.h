#pragma once

#include "analyzers/check/explorer.h"

namespace torchvet {

/// Explores an entry point as the conventions about names suggest, and then without them. What only the second shows
/// becomes a note, and a candidate of either gets the assumptions that make the difference.
Outcome explore_with_doubts(Program& program, const SourceFile& file, const EntryPoint& entry, Trace* trace,
                            const Explorer::Filter& is_settled);

}  // namespace torchvet
