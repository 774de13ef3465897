#pragma once

#include <vector>

#include "analyzers/program/source_file.h"

namespace torchvet {

/// What a name, or a chain of attributes on one, refers to, however it was imported.
struct QualifiedName {
  enum class Kind : std::uint8_t {
    Unknown,   ///< A variable, or an attribute of one.
    Imported,  ///< `torch.nn.functional.relu`, or `..layers.Block` for a relative import.
    Own,       ///< Defined in this file: `helper`, `Block.forward`, or `outer.inner` for a nested function.
    Unbound,   ///< A builtin, or a name from a star import.
  };

  Kind kind = Kind::Unknown;
  Symbol path = Symbol::Empty;

  /// Empty unless it is imported.
  [[nodiscard]] Symbol imported() const { return kind == Kind::Imported ? path : Symbol::Empty; }
};

/// One way to cut an imported path into a module and a name in it. What follows that name is left out.
struct PathReading {
  std::string_view module;
  std::string_view name;  ///< Empty if the path is one word.
};

/// For `a.b.c`: the name `c` in `a.b`, and then `b` in `a`. The first whose module exists is the right one.
/// There are none for a package that is never read.
std::vector<PathReading> readings_of(std::string_view path);

/// Resolves the names of one file by its own imports and scopes. It reads no other file.
class QualifiedNames {
 public:
  explicit QualifiedNames(const Outline& outline);

  /// Also for a Function or a Class, and for an Alias of an import.
  [[nodiscard]] QualifiedName of(const Node& node) const {
    return {kinds_[tree_.index(node)], paths_[tree_.index(node)]};
  }

 private:
  class Resolver;

  const Tree& tree_;
  // Apart, since a pair would take 8 bytes for each node.
  std::vector<QualifiedName::Kind> kinds_;
  std::vector<Symbol> paths_;
};

}  // namespace torchvet
