#pragma once

#include "analyzers/fixes/journal.h"

namespace torchvet {

/// Whether the file shows that, with other options, this call may run other code than it did: a layer that is chosen by
/// a condition, an `inplace` flag that is not a constant, or a method that is overridden. Such a call may return its
/// argument, write to it, or keep it. `near` is the entry of an argument or of the result.
bool depends_on_options(const Journal& journal, const Node& call, const Journal::Entry& near);

}  // namespace torchvet
