#pragma once

#include "analyzers/fixes/fix.h"
#include "analyzers/fixes/journal.h"

namespace torchvet {

/// Leaves the write as it is, so that everyone still sees it, and has backward keep a copy of all that it spoils.
MaybeFix clone_what_is_saved(const Journal& journal, const Write& write);
/// Mends a write to a saved tensor: out of place if nobody else can see it, and otherwise by that.
Proposal keep_saved_intact(const Journal& journal, const Saved& saved, const Write& write);

}  // namespace torchvet
