#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace torchvet::testing {

/// Each target defines it.
void try_input(const std::string& bytes);

inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace torchvet::testing
