#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/workspace/disk.h"
#include "server/workspace/usage_error.h"

namespace torchvet {

/// The nearest folder, from this one upwards, that has a `.git`.
std::optional<std::filesystem::path> repository_of(const std::filesystem::path& folder);

/// Whether git tracks a file of any kind, whose path has no links. False if git gives no answer.
bool is_tracked(const std::filesystem::path& file);

/// What git says of the paths within one folder. git itself is asked, so the answers are those of the user's git.
/// Where it gives none, that is added to the warnings, and no path counts as tracked or as ignored.
class Git {
 public:
  Git(const std::filesystem::path& folder, Warnings& warnings);

  /// Whether it is a tracked source file or submodule, or a folder that holds one.
  [[nodiscard]] bool tracks(const std::string& path) const;
  /// Those that an ignore pattern fits, whether or not they are tracked. If one fits the folder itself, which the user
  /// has then asked for against it, only the `.gitignore` files within it count.
  std::set<std::string> ignored(const std::vector<std::string>& paths);

 private:
  void read_index();
  void look_for_patterns(const std::vector<std::string>& paths);
  std::set<std::string> check_ignore(const std::vector<std::string>& paths);

  std::string folder_;              ///< As the user names it, with a slash at its end.
  std::filesystem::path real_;      ///< The same without links, which git does not follow.
  std::filesystem::path root_;      ///< The outermost folder whose patterns count.
  std::set<std::string> tracked_;   ///< From `folder_`.
  bool uses_repository_ = false;    ///< Otherwise only `.gitignore` files count.
  bool may_have_patterns_ = false;  ///< Until then, there is nothing to ask.
  bool has_judged_folder_ = false;  ///< Whether it is known if `folder_` itself is ignored.
  bool has_failed_ = false;
  Warnings& warnings_;
};

}  // namespace torchvet
