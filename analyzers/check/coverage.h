// What the runs of a file followed, and where they lost their way.
#pragma once

#include <algorithm>
#include <string_view>
#include <tuple>
#include <vector>

#include "analyzers/interpreter/gap.h"

namespace torchvet {

/// A place in a file that need not have been read.
struct Spot {
  std::string_view path;
  std::uint32_t offset = 0;

  auto operator<=>(const Spot&) const = default;
};

struct Gap {
  GapKind kind = GapKind::Budget;
  Spot place;  ///< In the file of the entry point: the gap itself, or the call that leads to it.
  Symbol name = Symbol::Empty;

  bool operator==(const Gap&) const = default;
};

struct Followed {
  enum class Kind : std::uint8_t {
    Module,
    Loop,   ///< A backward, with all that leads to it.
    Other,  ///< A function or a script that is neither. It is listed only if it has spent a budget.
  };

  Kind kind = Kind::Module;
  Spot place;
  Symbol name = Symbol::Empty;
  std::vector<Gap> gaps;
};

struct Coverage {
  /// Of several runs through one thing, `settle` keeps the one that understood most. It sorts them by place.
  void settle() {
    std::ranges::stable_sort(followed, {},
                             [](const Followed& one) { return std::tuple(one.place, one.kind, one.gaps.size()); });
    followed.erase(
        std::ranges::unique(followed, {}, [](const Followed& one) { return std::pair(one.place, one.kind); }).begin(),
        followed.end());
  }

  std::vector<Followed> followed;
};

}  // namespace torchvet
