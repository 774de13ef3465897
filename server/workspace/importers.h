#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/workspace/settings.h"
#include "server/workspace/sources.h"
#include "server/workspace/summary_cache.h"

namespace torchvet {

/// Finds the files of a project that run a backward or a capture. Such a script can show a fault in a model that it
/// imports, so it is run too when only some files are checked. Each project is searched once.
class TrainingScripts {
 public:
  explicit TrainingScripts(Sources& sources) : sources_(sources) {}

  /// The other files that import one of `files`. With summaries, it reads only what has changed.
  std::vector<std::string> importing(const std::vector<std::string>& files, SettingsFinder& settings,
                                     SummaryCache* summaries);
  /// Reads again a file that has been changed, made or deleted. Returns whether that changes any answer.
  bool refresh(const std::string& path);
  void forget() { projects_.clear(); }

 private:
  /// For each script, the words of its imports.
  using Scripts = std::map<std::string, Names>;

  [[nodiscard]] Names imports_of(const std::string& path, SummaryCache* summaries) const;

  Sources& sources_;
  std::map<std::filesystem::path, Scripts> projects_;
};

}  // namespace torchvet
