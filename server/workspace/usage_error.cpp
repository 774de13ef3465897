#include "server/workspace/usage_error.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace torchvet {

std::string_view nearest(std::string_view given, std::span<const std::string_view> valid) {
  const auto distance = [&](std::string_view word) {
    std::vector<std::size_t> row(word.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : given) {
      std::size_t diagonal = row[0]++;
      for (std::size_t at = 1; at < row.size(); ++at) {
        diagonal = std::exchange(row[at],
                                 std::min({row[at] + 1, row[at - 1] + 1, diagonal + (word[at - 1] == letter ? 0 : 1)}));
      }
    }
    return row.back();
  };
  return *std::ranges::min_element(valid, {}, distance);
}

}  // namespace torchvet
