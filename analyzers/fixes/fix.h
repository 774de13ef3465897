#pragma once

#include <optional>
#include <string>
#include <vector>

#include "grammar/text.h"

namespace torchvet {

/// A fix is safe only if no value, and no alias that anyone reads, can change.
enum class Safety : std::uint8_t { Safe, Unsafe };

/// Edits to the file of its finding. They are sorted, and do not overlap.
struct Fix {
  Safety safety = Safety::Unsafe;
  std::string message;
  std::vector<Edit> edits;
};

using MaybeFix = std::optional<Fix>;

/// The edits of as many of the fixes as can be applied together, earlier ones first, in the order of the text.
/// `taken` gets the position of each fix that is among them.
std::vector<Edit> combine_fixes(const std::vector<const Fix*>& fixes, std::vector<std::size_t>& taken);

}  // namespace torchvet
