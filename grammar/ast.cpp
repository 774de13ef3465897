#include "grammar/ast.h"

namespace torchvet {

std::string_view spelling(Operator op) {
  static constexpr auto kSpellings =
      std::to_array<std::string_view>({"",   "+",      "-",   "*",  "@",  "/", "//", "%",  "**", "<<", ">>",
                                       "|",  "^",      "&",   "==", "!=", "<", "<=", ">",  ">=", "is", "is not",
                                       "in", "not in", "not", "-",  "+",  "~", "*",  "*,", "**"});
  static_assert(kSpellings.size() == static_cast<std::size_t>(Operator::VariadicKeywords) + 1);
  return kSpellings[static_cast<std::size_t>(op)];
}

}  // namespace torchvet
