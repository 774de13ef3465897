#include "grammar/parse.h"

#include <algorithm>

#include "grammar/limits.h"
#include "grammar/lowering.h"

namespace torchvet {
namespace {

std::vector<Problem> tidy(std::vector<Problem> problems) {
  const auto start = [](const Problem& problem) { return problem.range.begin; };
  std::ranges::stable_sort(problems, {}, start);
  problems.erase(std::ranges::unique(problems, {}, start).begin(), problems.end());
  if (problems.size() > parse_limits::kProblems + 1) {
    problems.resize(parse_limits::kProblems + 1);
    problems.back().message = "too many syntax errors; no more are listed";
  }
  return problems;
}

}  // namespace

Tree parse_python(std::string_view source) {
  Scan scanned = scan(source);
  Tree tree = Lowering(source, scanned).run();
  tree.directives = std::move(scanned.directives);
  tree.problems = tidy(std::move(scanned.problems));
  return tree;
}

}  // namespace torchvet
