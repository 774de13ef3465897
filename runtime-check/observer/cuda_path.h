// All that the observer asks of CUDA.
#pragma once

#include <c10/core/Device.h>

namespace torchvet::observer {

enum class StreamState : std::uint8_t {
  Unknown,
  Running,
  Capturing,
  Broken,  ///< It is capturing, and something has been done that a capture forbids.
};

/// Of this thread's current stream on a device.
StreamState stream_state(c10::Device device);

}  // namespace torchvet::observer
