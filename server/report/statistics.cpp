#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analyzers/rules/rule.h"
#include "server/report/report.h"

namespace torchvet {

std::string format_statistics(std::span<const Finding> findings, bool as_json) {
  std::vector<std::pair<std::ptrdiff_t, const Rule*>> counts;
  for (const Rule* rule : all_rules()) {
    if (const auto count = std::ranges::count(findings, rule->code, &Finding::code)) counts.emplace_back(count, rule);
  }
  std::ranges::stable_sort(counts, std::greater{}, [](const auto& entry) { return entry.first; });
  auto all = nlohmann::ordered_json::array();
  std::string table;
  for (const auto& [count, rule] : counts) {
    all.push_back({{"code", rule->code}, {"name", rule->name}, {"count", count}});
    table +=
        fmt::format("{:>{}}  {}  {}\n", count, std::to_string(counts.front().first).size(), rule->code, rule->name);
  }
  return as_json ? all.dump(2) + "\n" : table;
}

}  // namespace torchvet
