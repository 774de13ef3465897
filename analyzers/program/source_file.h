#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "analyzers/program/marks.h"
#include "analyzers/program/scope.h"
#include "grammar/parse.h"

namespace torchvet {

/// A file's syntax, and what can be read off it without running it.
struct Outline {
  Outline(std::string_view text, Language language);

  [[nodiscard]] const Scope& scope(const Node& body) const { return scopes_.at(&body); }
  [[nodiscard]] const Scope& globals() const { return scope(tree.root()); }

  const Tree tree;
  const Marks marks{tree};
  /// The functions that are marked `torchvet: capturable`, each with that comment.
  std::unordered_map<const Node*, Range> capturable;
  std::vector<Range> misplaced_marks;  ///< Such comments that stand at no function.
  std::unordered_set<Symbol> rebound;  ///< The names in `global` statements.

 private:
  std::unordered_map<const Node*, Scope> scopes_;
};

/// A Python module or a C++ file. It is parsed when first needed, and is then read by any number of threads.
class SourceFile {
 public:
  enum class Role : std::uint8_t {
    Checked,     ///< Findings are reported in it.
    Dependency,  ///< Only imported.
    Model,       ///< Our own description of a library, which users never see.
  };

  SourceFile(std::string path, Decoded decoded, Role role)
      : path(std::move(path)),
        text(std::move(decoded.text)),
        unreadable(std::move(decoded.problem)),
        cells(std::move(decoded.cells)),
        role(role) {}

  [[nodiscard]] const Outline& outline() const {
    std::call_once(parsed_,
                   [this] { outline_ = std::make_unique<Outline>(unreadable ? std::string_view{} : text, language); });
    return *outline_;
  }
  /// A hash of all that a check can tell of it.
  [[nodiscard]] std::size_t fingerprint() const;

  const std::string path;
  const std::string text;
  const std::optional<Problem> unreadable;
  const std::vector<Cell> cells;
  const Role role;
  const Language language = language_of(path);

 private:
  mutable std::atomic<std::size_t> fingerprint_ = 0;
  mutable std::once_flag parsed_;
  mutable std::unique_ptr<Outline> outline_;
};

}  // namespace torchvet
