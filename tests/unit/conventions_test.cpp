#include "analyzers/assumptions/conventions.h"

#include <doctest/doctest.h>
#include <toml++/toml.h>

#include "analyzers/embedded.h"
#include "tests/unit/harness.h"

namespace torchvet::testing {
namespace {

std::string replaced(std::string text, std::string_view old, std::string_view with) {
  for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size()))
    text.replace(at, old.size(), with);
  return text;
}

Sources files_of(const std::string& example) {
  constexpr std::string_view kNextFile = "# file: ";
  constexpr std::string_view kImports = "import torch\nfrom torch import Tensor, nn\n";
  Sources sources{{"model.py", std::string(kImports)}};
  std::string path = "model.py";
  for (const std::string_view line : split(example, '\n')) {
    if (line.starts_with(kNextFile)) path = line.substr(kNextFile.size());
    if (line.starts_with(kNextFile)) sources[path] = path.ends_with(".py") ? kImports : "#include <torch/torch.h>\n";
    else sources[path].append(line).append("\n");
  }
  return sources;
}

/// Such as `note TV101`, with ` by ID` if the finding rests on that row.
std::string outcome(const std::string& example, const std::string& name, std::string_view id) {
  constexpr std::array kSeverities{"note ", "warning ", "error "};
  const MemoryCheck check(files_of(replaced(example, "NAME", name)));
  std::string text;
  for (const Finding& finding : check.findings) {
    text.append(kSeverities.at(static_cast<std::size_t>(finding.severity))).append(finding.code);
    if (std::ranges::count(finding.assumptions, id, &Assumption::id) > 0) text.append(" by ").append(id);
  }
  return text;
}

TEST_CASE("each convention has a row, whose example turns on every one of its words") {
  const toml::table table = toml::parse(embedded_conventions().front().text);
  CHECK_EQ(table.size(), kConventionIds.size());
  for (const std::string_view id : kConventionIds) {
    INFO(std::string(id));
    const auto field = [&](const char* key) { return std::string(table[id][key].value_or("")); };
    const std::string example = field("example");
    const std::string words = replaced(field("words"), "*", "my");
    const std::string unless = replaced(field("unless"), "*", "my");
    REQUIRE_FALSE(words.empty());
    CHECK_FALSE(field("reason").empty());
    CHECK_NE(field("fitting"), field("other"));
    CHECK_EQ(outcome(example, "plain", id), field("other"));
    for (const std::string_view word : split(words, ' ')) {
      INFO(std::string(word));
      CHECK_EQ(outcome(example, std::string(word), id), field("fitting") + " by " + std::string(id));
    }
    for (const std::string_view word : split(unless, ' ')) {
      const Symbol name = intern(std::string(cut(words, ' ').first) + "_" + std::string(word));
      CHECK_FALSE(fits(static_cast<Convention>(std::ranges::find(kConventionIds, id) - kConventionIds.begin()), name));
    }
  }
}

TEST_CASE("evidence beats a convention") {
  check(R"(
import torch
def predict_noise(t):
    y = torch.sigmoid(t)
    y += 1  # expect: TV101
    return y
class Net(torch.nn.Linear):
    def forward(self, x):
        return predict_noise(super().forward(x))
def predict(t):
    y = torch.sigmoid(t)
    y += 1  # expect: note:TV101
    return y
)");
}

}  // namespace
}  // namespace torchvet::testing
