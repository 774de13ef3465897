#pragma once

#include <string>
#include <vector>

#include "server/workspace/settings.h"

namespace torchvet {

/// Other files of the project that import one of `files` and run a backward. A training script can show a fault in a
/// model, so they are run too when only some files are checked.
std::vector<std::string> find_training_scripts(const std::vector<std::string>& files, SettingsFinder& settings);

}  // namespace torchvet
