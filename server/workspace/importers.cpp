#include "server/workspace/importers.h"

#include <algorithm>
#include <utility>

#include "grammar/notebook.h"
#include "server/workspace/discovery.h"

namespace torchvet {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostEntriesListed = 3000;
constexpr std::size_t kMostScripts = 8;

}  // namespace

TrainingScripts::Words TrainingScripts::imports_if_script(const std::string& path) const {
  std::string text;
  if (is_notebook(path) || !is_file(path) || sources_.read(path, text) ||
      !mentions(text, {"backward(", "cuda.graph(", "capture_begin", "make_graphed_callables", "reduce-overhead",
                       "max-autotune"}))
    return {};
  Words words;
  for (const std::string_view line : split(text, '\n')) {
    if (!mentions(line, {"import ", "#include"})) continue;
    std::string spaced(line);
    std::ranges::replace_if(spaced, [](char c) { return !is_word_byte(c); }, ' ');
    for (const std::string_view word : split(spaced, ' ')) words.emplace(word);
  }
  return words;
}

std::vector<std::string> TrainingScripts::importing(const std::vector<std::string>& files, SettingsFinder& settings) {
  std::set<fs::path> projects;
  Words modules;
  Words packages;
  for (const fs::path file : files) {
    projects.insert(project_folder(file.parent_path()));
    modules.insert(file.stem());
    if (is_file(file.parent_path() / "__init__.py")) packages.insert(file.parent_path().filename());
  }
  std::vector<std::string> found;
  for (const fs::path& project : projects) {
    const auto [entry, fresh] = projects_.try_emplace(project);
    for (const std::string& path :
         fresh ? list_nearest(project, settings, kMostEntriesListed) : std::vector<std::string>{}) {
      if (Words words = imports_if_script(path); !words.empty()) entry->second[path] = std::move(words);
    }
    for (const auto& script : entry->second) {
      const auto is_imported = [&](const std::string& name) { return script.second.contains(name); };
      if (found.size() >= kMostScripts || std::ranges::count(files, script.first) > 0) continue;
      // A script outside any package may take a model from its package's `__init__.py`.
      if (std::ranges::any_of(modules, is_imported) || (std::ranges::any_of(packages, is_imported) &&
                                                        !is_file(fs::path(script.first).parent_path() / "__init__.py")))
        found.push_back(script.first);
    }
  }
  return found;
}

bool TrainingScripts::refresh(const std::string& path) {
  bool changed = false;
  for (auto& [project, scripts] : projects_) {
    if (!is_source_within(path, project)) continue;
    Words words = imports_if_script(path);
    changed |= std::exchange(scripts[path], words) != words;
    if (words.empty()) scripts.erase(path);
  }
  return changed;
}

}  // namespace torchvet
