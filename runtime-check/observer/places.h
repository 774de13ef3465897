#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace torchvet::observer {

/// Where the program was: a stack of Python lines, or of return addresses. There is one object for each, for good.
struct Place {
  [[nodiscard]] bool is_unknown() const { return frames == "[]"; }

  std::string frames = "[]";  ///< As JSON.
  bool in_forward = false;    ///< Within a Module's `forward`, and not in one of torch's own layers.

  // What has been learnt of the writes here, so that the costly checks stop where they find nothing.
  mutable std::atomic<std::uint32_t> snapshots = 0;
  mutable std::atomic<std::uint32_t> first_pass = 0;
  mutable std::atomic<bool> is_suspect = false;
  mutable std::atomic<std::uint32_t> questions = 0;
};

enum class Extent : std::uint8_t {
  Line,   ///< The innermost line of the project is enough.
  Stack,  ///< Its callers too, since a finding may sit at any of them.
};

/// Never null. The first time, it is recorded as having run.
const Place* here(Extent extent);

}  // namespace torchvet::observer
