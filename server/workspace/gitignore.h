#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace torchvet {

/// The patterns of the `.gitignore` files that govern one folder.
class GitIgnore {
 public:
  /// Those of a folder and of the ones above it in its project. If these ignore the folder itself, which the user has
  /// then asked for against them, only its own count.
  static GitIgnore of(const std::filesystem::path& folder);
  [[nodiscard]] GitIgnore of_subfolder(const std::filesystem::path& folder) const;

  /// For an entry of that folder.
  [[nodiscard]] bool ignores(const std::filesystem::path& path, bool is_folder) const;

 private:
  struct Pattern {
    std::vector<std::string> parts;  ///< Between slashes.
    bool is_negated = false;
    bool needs_folder = false;
  };
  struct File {
    std::size_t folder_length;
    std::vector<Pattern> patterns;
  };

  void read(const std::filesystem::path& file, const std::filesystem::path& folder);

  std::vector<std::shared_ptr<const File>> files_;  ///< Outermost first.
};

}  // namespace torchvet
