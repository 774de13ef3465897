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

Language language_of(std::string_view path) {
  const auto dot = path.rfind('.');
  const bool cpp = dot != std::string_view::npos && is_one_of(path.substr(dot + 1), "cpp cc cxx cu h hpp hh hxx cuh");
  return cpp ? Language::Cpp : Language::Python;
}

Tree parse_python(std::string_view source) {
  Scan scanned = scan(source);
  Tree tree = Lowering(source, scanned).run();
  tree.directives = std::move(scanned.directives);
  tree.problems = tidy(std::move(scanned.problems));
  return tree;
}

}  // namespace torchvet
