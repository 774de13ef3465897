#pragma once

#include "server/verify/records.h"
#include "server/workspace/process.h"

namespace torchvet {

struct ObservedRun {
  Ending ending;
  Observations observations;
};

/// Runs a command with the agent in each of its Python processes, and with the observer in it if it links libtorch.
/// With `steps`, each process ends after that many backward passes.
ObservedRun run_observed(const CommandLine& command, std::optional<unsigned> steps);

}  // namespace torchvet
