#pragma once

#include "server/verify/records.h"

namespace torchvet {

/// Turns the addresses of a C++ program into the lines of its own source files, and adds those to the files that ran.
/// A stack that has no such line keeps its innermost address.
void find_source_lines(Observations& observations);

}  // namespace torchvet
