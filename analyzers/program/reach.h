#pragma once

#include "analyzers/program/program.h"

namespace torchvet {

/// Follows the global names in a definition through imports, to see whether running it could show anything.
class Reach {
 public:
  explicit Reach(Program& program) : program_(program) {}

  /// Whether it uses something that may write to what it is given, or derives from a class that may write.
  bool uses_writer(const SourceFile& file, const Node& definition) { return search(file, definition, kDepth); }

 private:
  static constexpr int kDepth = 3;
  struct Target {
    const SourceFile* file = nullptr;
    const Node* definition = nullptr;  ///< Null for the module itself.
  };

  Target resolve(const SourceFile& file, const Node& reference);
  /// `place` is where the file itself uses the name. It is null for a name that is imported from the file.
  Target resolve_name(const SourceFile& file, Symbol name, int hops, const Node* place = nullptr);
  bool search(const SourceFile& file, const Node& definition, int depth);

  Program& program_;
  FlatMap<std::pair<const Node*, int>, bool> known_;
};

}  // namespace torchvet
