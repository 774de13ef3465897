#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "server/workspace/settings.h"

namespace torchvet {

struct Discovery {
  bool reads_gitignore = true;
  bool forces_exclusion = false;  ///< Whether what is named is left out too, if it `is_passed_over`.
};

/// The source files in the folders among `paths`, and the files among them, sorted. A folder that cannot be listed is
/// kept, so that it gets TV001. A missing path throws a UsageError.
std::vector<std::string> discover(const std::vector<std::string>& paths, SettingsFinder& settings, Discovery options);

/// Whether the settings exclude it, or it is in a folder of this project that is always skipped.
bool is_passed_over(const std::filesystem::path& path, SettingsFinder& finder);

/// The Python files among the first `limit` entries of a folder and its subfolders, shallowest first.
std::vector<std::string> list_nearest(const std::filesystem::path& folder, SettingsFinder& settings, std::size_t limit);

/// Whether it is a Python or C++ file that a search of `top` would come to, whatever the settings exclude.
bool is_source_within(const std::filesystem::path& path, const std::filesystem::path& top);

/// The nearest folder above with a `pyproject.toml` or `.git`, else the one that holds the top package.
std::filesystem::path project_folder(const std::filesystem::path& folder);

/// Where absolute imports are looked for from `folder`, in order. A folder that was `given` to check counts as a
/// project.
std::vector<std::string> find_import_roots(const std::filesystem::path& folder, const Settings& settings,
                                           const std::vector<std::filesystem::path>& given);

}  // namespace torchvet
