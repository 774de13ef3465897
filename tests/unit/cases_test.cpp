#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <sstream>
#include <vector>

#include "tests/unit/harness.h"

namespace torchvet::testing {
namespace {

Sources read_cases() {
  Sources cases;
  for (const auto& entry : std::filesystem::directory_iterator(TORCHVET_CASES)) {
    std::stringstream text;
    text << std::ifstream(entry.path()).rdbuf();
    if (entry.is_regular_file()) cases[entry.path().filename()] = text.str();
  }
  return cases;
}

TEST_CASE("each program in tests/cases gets exactly its marked findings") {
  const Sources cases = read_cases();
  REQUIRE_GT(cases.size(), 100);
  for (const auto& entry : cases) {
    INFO(entry.first);
    CHECK_EQ(entry.first.find(".bad.") != std::string::npos, entry.second.find(" expect: ") != std::string::npos);
    check(Sources{entry});
  }
}

TEST_CASE("a program with random damage gives the same findings each time, and no crash") {
  std::mt19937 random(7);  // NOLINT(*-msc*,*-random-generator-seed): seeded so that a failure repeats.
  for (auto [name, text] : read_cases()) {
    for (int edit = 0; edit < 3; ++edit) {
      const std::size_t at = random() % text.size();
      text.replace(at, random() % 12, text.substr(random() % text.size(), random() % 12));
      INFO(text);
      CHECK_EQ(findings_in({{name, text}}), findings_in({{name, text}}));
    }
  }
}

}  // namespace
}  // namespace torchvet::testing
