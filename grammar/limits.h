#pragma once

#include <chrono>
#include <cstddef>

/// What the parser refuses with TV001. Each is far above real code, and guards against a crash or a hang.
namespace torchvet::parse_limits {

constexpr std::size_t kFileBytes = std::size_t{8} << 20U;
constexpr std::size_t kNotebookBytes = std::size_t{256} << 20U;  // With its outputs.
constexpr std::size_t kIndentLevels = 100;                       // CPython's limit.
constexpr std::size_t kBrackets = 200;                           // CPython's limit.
constexpr std::size_t kTreeDepth = 1500;                         // Keeps recursive walks within the stack.
constexpr std::size_t kStatementTokens = 1'000'000;              // tree-sitter takes 300 bytes for each.
constexpr std::size_t kNotebookPrograms = 250;                   // Each import is matched against each of them.
constexpr std::size_t kProblems = 100;
constexpr std::chrono::seconds kCppParse{20};

}  // namespace torchvet::parse_limits
