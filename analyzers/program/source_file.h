#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "analyzers/program/scope.h"
#include "grammar/parse.h"

namespace torchvet {

class Effects;
class Notebook;
struct NotebookLayout;

/// A file's syntax, and what can be read off it without running it.
struct Outline {
  /// `layout` is null unless the tree is a notebook's.
  Outline(std::string_view text, Tree parsed, const NotebookLayout* layout);
  ~Outline();

  [[nodiscard]] const Scope& scope(const Node& body) const { return *scopes_.at(&body); }
  [[nodiscard]] const Scope& globals() const { return *globals_; }
  /// The globals that code at `place` sees. They differ in a notebook's cell that is a program of its own.
  [[nodiscard]] const Scope& globals_at(const Node& place) const;

  const Tree tree;

  const std::unique_ptr<const Notebook> notebook;  ///< Null unless it is one, of Jupyter or of marimo.
  /// The functions that are marked `torchvet: capturable`, each with that comment.
  std::unordered_map<const Node*, Range> capturable;
  std::vector<Range> misplaced_marks;  ///< Such comments that stand at no function.
  /// For each name of a constructor's parameter, the first annotation that is a plain name.
  FlatMap<Symbol, const Node*> option_types;
  FlatSet<Symbol> rebound;          ///< The names in `global` statements.
  FlatSet<const Node*> generators;  ///< The functions that have a `yield`.

 private:
  FlatMap<const Node*, std::unique_ptr<const Scope>> scopes_;
  const Scope* globals_ = nullptr;
};

/// A Python module or a C++ file. It is parsed when first needed, and is then read by any number of threads.
class SourceFile {
 public:
  enum class Role : std::uint8_t {
    Project,     ///< Findings are reported in it.
    Dependency,  ///< Only imported.
    Model,       ///< Our own description of a library, which users never see.
  };

  /// May give the tree that parsing would.
  using Recall = std::function<std::optional<Tree>(const SourceFile&)>;

  SourceFile(std::string path, Decoded decoded, Role role, Recall recall = nullptr)
      : path(std::move(path)),
        text(std::move(decoded.text)),
        unreadable(std::move(decoded.problem)),
        cells(std::move(decoded.cells)),
        role(role),
        recall_(std::move(recall)) {}

  [[nodiscard]] const Outline& outline() const {
    if (!is_parsed_) parse();
    return *outline_;
  }
  /// Worked out by `semantic/` when first needed, and kept here for all the checks that share the file.
  [[nodiscard]] const Effects& effects() const;
  [[nodiscard]] bool is_parsed() const { return is_parsed_; }
  /// A hash of its text, or of why it has none.
  [[nodiscard]] std::size_t digest() const;

  const std::string path;
  const std::string text;
  const std::optional<Problem> unreadable;
  const std::vector<Cell> cells;
  const Role role;
  const Language language = language_of(path);

 private:
  void parse() const;

  Recall recall_;
  mutable std::atomic<std::size_t> digest_ = 0;
  mutable std::once_flag parsing_;
  mutable std::atomic<bool> is_parsed_ = false;
  mutable std::unique_ptr<Outline> outline_;
  mutable std::once_flag resolving_;
  mutable std::shared_ptr<const Effects> effects_;
};

}  // namespace torchvet
