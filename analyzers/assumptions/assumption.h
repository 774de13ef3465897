#pragma once

#include <string>

namespace torchvet {

/// Something that the analysis believes without proof, and that a finding rests on.
struct Assumption {
  std::string id;    ///< That of a row of `conventions.toml`, or one that docs/severity.md lists.
  std::string text;  ///< A clause for users, such as "`mask` needs no gradient, going by its name".

  bool operator==(const Assumption&) const = default;
};

}  // namespace torchvet
