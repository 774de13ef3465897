#include "server/workspace/importers.h"

#include <algorithm>
#include <set>

#include "grammar/text.h"
#include "server/workspace/discovery.h"
#include "server/workspace/disk.h"

namespace torchvet {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostEntriesListed = 3000;
constexpr std::size_t kMostScripts = 8;

bool imports_any(std::string_view text, const std::set<std::string, std::less<>>& modules) {
  for (const std::string_view line : split(text, '\n')) {
    if (!mentions(line, {"import ", "#include"})) continue;
    std::string words(line);
    std::ranges::replace_if(words, [](char c) { return !is_word_byte(c); }, ' ');
    if (std::ranges::any_of(split(words, ' '), [&](std::string_view word) { return modules.contains(word); }))
      return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> find_training_scripts(const std::vector<std::string>& files, SettingsFinder& settings) {
  std::set<fs::path> projects;
  std::set<std::string, std::less<>> modules;
  std::set<std::string, std::less<>> packages;
  for (const fs::path file : files) {
    projects.insert(project_folder(file.parent_path()));
    modules.insert(file.stem());
    if (is_file(file.parent_path() / "__init__.py")) packages.insert(file.parent_path().filename());
  }
  std::vector<std::string> scripts;
  for (const fs::path& project : projects) {
    for (const std::string& path : list_nearest(project, settings, kMostEntriesListed)) {
      std::string text;
      if (std::ranges::find(files, path) != files.end() || !is_file(path) || read_bytes(path, text)) continue;
      const bool drives = mentions(text, {"backward(", "cuda.graph(", "capture_begin", "make_graphed_callables",
                                          "reduce-overhead", "max-autotune"});
      if (!drives || scripts.size() >= kMostScripts) continue;
      // A script outside any package may take a model from its package's `__init__.py`.
      if (imports_any(text, modules) ||
          (!is_file(fs::path(path).parent_path() / "__init__.py") && imports_any(text, packages)))
        scripts.push_back(path);
    }
  }
  return scripts;
}

}  // namespace torchvet
