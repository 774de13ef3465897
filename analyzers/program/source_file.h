#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "analyzers/program/scope.h"
#include "grammar/ast.h"

namespace torchvet {

/// A file's syntax, and what can be read off it without running it.
struct Outline {
  explicit Outline(std::string_view text);

  [[nodiscard]] const Scope& scope(const Node& body) const { return scopes_.at(&body); }
  /// Whether the node holds something that may write in place or run a backward, or names a definition of this file
  /// that does.
  [[nodiscard]] bool may_write(const Node& node) const { return (marks_[tree.index(node)] & kWrites) != 0; }
  [[nodiscard]] bool yields(const Node& node) const { return (marks_[tree.index(node)] & kYields) != 0; }

  Tree tree;
  std::unordered_set<Symbol> rebound;  ///< The names in `global` statements.

 private:
  static constexpr std::uint8_t kWrites = 1;
  static constexpr std::uint8_t kYields = 2;
  static constexpr std::uint8_t kMakesParameter = 4;

  void mark(std::unordered_set<Symbol>& writers);

  std::unordered_map<const Node*, Scope> scopes_;
  std::vector<std::uint8_t> marks_;
};

/// A Python module. It is parsed when first needed, and is then read by any number of threads.
class SourceFile {
 public:
  enum class Role : std::uint8_t {
    Checked,     ///< Findings are reported in it.
    Dependency,  ///< Only imported.
    Model,       ///< Our own description of a library, which users never see.
  };

  SourceFile(std::string path, Decoded decoded, Role role)
      : path(std::move(path)), text(std::move(decoded.text)), unreadable(std::move(decoded.problem)), role(role) {}

  [[nodiscard]] const Outline& outline() const {
    std::call_once(parsed_, [this] { outline_ = std::make_unique<Outline>(unreadable ? std::string_view{} : text); });
    return *outline_;
  }
  [[nodiscard]] bool mentions(std::string_view word) const { return text.find(word) != std::string::npos; }

  const std::string path;
  const std::string text;
  const std::optional<Problem> unreadable;
  const Role role;

 private:
  mutable std::once_flag parsed_;
  mutable std::unique_ptr<Outline> outline_;
};

}  // namespace torchvet
