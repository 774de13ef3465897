#pragma once

#include <cstdint>

#include "grammar/symbol.h"

namespace torchvet {

/// What an op or a layer is for, which the op table's measurements do not show.
enum class OpRole : std::uint8_t {
  Other,
  Add,
  Weigh,  ///< It is linear in its one operand that needs a gradient.
  Reduce,
  Stack,
  Equal,
  GivesLogits,
  GivesProbabilities,
  GivesLogProbabilities,
  TakesLogits,
  TakesLogProbabilities,
  OtherLoss,
  Dropout,
  BatchNorm,
};

/// By the name of an op, such as `torch.add`, or of a layer.
OpRole role_of(Symbol op);

}  // namespace torchvet
