// Watches the ops in and after a capture. It costs nothing until the first one begins.
#pragma once

#include <c10/core/Device.h>

#include "replays.h"

namespace torchvet::observer {

enum class CaptureKind : std::uint8_t {
  Program,  ///< The program manages the graph's inputs and outputs.
  Managed,  ///< torch does, as in `torch.compile`, and frees and reuses them on purpose.
  Trial,    ///< The ops run as usual, so that every obstacle is met.
};

void begin_capture(GraphId graph, c10::DeviceType device, CaptureKind kind);
void end_capture();
/// The capture has given a graph, so nothing in it was an obstacle after all.
void note_captured();

/// Whether the observer may wait for a device without breaking a capture.
bool may_wait_for(c10::Device device);

}  // namespace torchvet::observer
