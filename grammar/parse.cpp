#include "grammar/parse.h"

#include <algorithm>

#include "grammar/limits.h"
#include "grammar/lowering.h"
#include "grammar/notebook_tree.h"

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

Tree completed(Scan& scanned, Tree tree) {
  tree.directives = std::move(scanned.directives);
  tree.problems = tidy(std::move(scanned.problems));
  return tree;
}

}  // namespace

Language language_of(std::string_view path) {
  const auto dot = path.rfind('.');
  const bool cpp = dot != std::string_view::npos && is_one_of(path.substr(dot + 1), "cpp cc cxx cu h hpp hh hxx cuh");
  return cpp ? Language::Cpp : Language::Python;
}

Tree parse_python(std::string_view source) {
  Scan scanned = scan(source, {{Range{0, static_cast<std::uint32_t>(source.size())}}});
  return completed(scanned, Lowering(source, scanned).run());
}

Tree parse_cells(std::string_view source, std::span<const Range> cells) {
  Scan scanned = scan(source, cells);
  return completed(scanned, Lowering(source, scanned).run(cells));
}

}  // namespace torchvet
