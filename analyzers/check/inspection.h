#pragma once

#include <span>

#include "analyzers/finding.h"
#include "analyzers/program/program.h"

namespace torchvet {

/// What is known of the tensor or the layer that a name holds at one place.
struct Inspection {
  Range range;
  /// Sentences, of which the first says what it is. One with a file is to be followed by that place.
  std::vector<Label> facts;
  /// Whether writing to it in place would be safe there. For a layer, which optimizer holds it.
  Label verdict;
};

/// Gives nothing if there is no name at the offset, if no run gets there, or if it is surely neither.
/// `findings` are those of the file. The verdict never contradicts one of them.
std::optional<Inspection> inspect(Program& program, const SourceFile& file, std::uint32_t offset,
                                  std::span<const Finding> findings = {});

}  // namespace torchvet
