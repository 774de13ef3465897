#pragma once

#include "analyzers/fixes/fix.h"
#include "analyzers/fixes/journal.h"

namespace torchvet {

/// Moves a tensor from the context, or from a dict on it, into `save_for_backward`, and unpacks it in backward.
MaybeFix save_for_backward(const Journal& journal, const Application& application, const Application::Stored& stored);
/// Clones the saved tensor that backward writes to, where backward unpacks it.
MaybeFix clone_after_unpacking(const Journal& journal, const Application& application, const Write& write);

}  // namespace torchvet
