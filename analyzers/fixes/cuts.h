// Fixes that let a gradient through.
#pragma once

#include "analyzers/fixes/fix.h"
#include "analyzers/fixes/journal.h"

namespace torchvet {

/// `is_local` says that the statement of the cut also adds the value to the loss, so that nothing else uses it.
MaybeFix mend_cut(const Journal& journal, const Cut& cut, bool is_local);
MaybeFix make_non_reentrant(const Site& checkpoint);

}  // namespace torchvet
