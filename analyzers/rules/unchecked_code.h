#pragma once

#include "analyzers/finding.h"

namespace torchvet {

/// What could not be read or parsed in a file.
std::vector<Finding> find_unchecked_code(const SourceFile& file);

}  // namespace torchvet
