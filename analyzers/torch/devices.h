#pragma once

#include "analyzers/autograd/books.h"

namespace torchvet {

class Torch;

/// Which device a tensor is on.
class Devices {
 public:
  Devices(Torch& torch, Interpreter& in) : torch_(torch), in_(in) {}

  /// Where a new tensor is, given the `device` and `pin_memory` of the call, and where it would be without them.
  Device asked(const Arguments& arguments, std::optional<Device> otherwise);
  /// Where a value that has proved to be a tensor is.
  Device assumed(const Unknown& unknown, int depth = 0);
  /// The device that a value names, if it is not None.
  std::optional<Device> named_by(Value value);

  std::optional<Device> default_device;

 private:
  Torch& torch_;
  Interpreter& in_;
};

}  // namespace torchvet
