#pragma once

#include <set>

#include "analyzers/program/questions.h"
#include "server/workspace/cache_folder.h"

namespace torchvet {

/// The syntax trees of what many files import, kept on disk. Parsing those is most of a check of one changed file.
/// Any thread may call, except `save`.
class TreeCache {
 public:
  explicit TreeCache(const std::filesystem::path& folder) : folder_(folder) {}

  /// Nothing unless a tree of this very text is kept.
  std::optional<Tree> recall(const SourceFile& file);
  /// Tells of the files that one check has imported, which must last until `save`.
  void note(const Questions& questions);
  /// Those of `checked` files are likely to change, and are kept only if many import them.
  void save(const std::set<std::string_view>& checked);

 private:
  CacheFolder folder_;
  std::mutex mutex_;
  FlatMap<const SourceFile*, std::size_t> importers_;
  std::set<std::string> recalled_;
};

}  // namespace torchvet
