#pragma once

#include "server/verify/lines.h"

namespace torchvet {

/// Gives each static finding its verdict, and adds the faults that only the run has shown, in order of place.
std::vector<Finding> judge(std::vector<Finding> findings, const Observations& observations, Lines& lines,
                           const Workspace& workspace);

}  // namespace torchvet
