#pragma once

#include "analyzers/program/source_file.h"

namespace torchvet {

/// The edit that adds `import PACKAGE` for code at the offset `use`. In a notebook it goes below whatever installs
/// packages before that code. Nothing if the name may mean something else there.
std::optional<Edit> import_of(const SourceFile& file, Symbol package, std::uint32_t use);

}  // namespace torchvet
