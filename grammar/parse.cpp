#include "grammar/parse.h"

#include <algorithm>

#include "grammar/limits.h"
#include "grammar/lowering.h"
#include "grammar/recovery.h"

namespace torchvet {
namespace {

/// Adds a problem for the statement in which a fault of the whole tree starts.
void report_at_line(Prescan& scan, Range fault, const char* message) {
  const auto line =
      std::ranges::lower_bound(scan.lines, fault.begin, {}, [](const LogicalLine& l) { return l.range.end; });
  scan.problems.push_back({line == scan.lines.end() ? Range{fault.begin, fault.begin} : line->range, message});
}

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
  Prescan scan = prescan(source);
  cut_deep_blocks(scan);
  mask_broken_lines(source, scan);
  ConcreteTree concrete = parse_concrete(scan.clean);
  if (!concrete.errors.empty()) {
    find_broken_lines(scan);
    mask_broken_lines(source, scan);
    concrete = parse_concrete(scan.clean);
  }
  check_indentation(scan);
  // What is left, such as an `else` with no `if`, mostly follows from a fault that is already listed.
  if (scan.problems.empty()) {
    for (const Range error : concrete.errors) report_at_line(scan, error, "invalid syntax");
  }
  for (const Range deep : concrete.too_deep)
    report_at_line(scan, deep, "this expression is nested more than 1500 deep");
  Tree tree = Lowering(source, scan).run(concrete.nodes.front());
  tree.directives = std::move(scan.directives);
  tree.problems = tidy(std::move(scan.problems));
  return tree;
}

}  // namespace torchvet
