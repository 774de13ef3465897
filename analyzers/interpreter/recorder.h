#pragma once

#include "analyzers/interpreter/value.h"

namespace torchvet {

/// Is told where each value goes, and changes nothing. Only the run that makes fixes has one.
class Recorder {
 public:
  Recorder() = default;
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder() = default;

  virtual void evaluated(const Frame& frame, const Node& expression, Value value) = 0;
  /// `target` is a Name or a Parameter.
  virtual void bound(const Frame& frame, const Node& target, Value value) = 0;
  /// The value is given to a call that is not followed.
  virtual void lost(const Frame& frame, Value value) = 0;
};

}  // namespace torchvet
