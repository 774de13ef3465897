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

Names TrainingScripts::imports_of(const std::string& path, SummaryCache* summaries) const {
  if (is_notebook(path)) return {};
  if (const Summary* known = summaries != nullptr && !sources_.has_buffer(path) ? summaries->find(path) : nullptr)
    return known->script_imports;
  if (!is_file(path)) return {};
  const auto file = sources_.load(path, SourceFile::Role::Dependency);
  if (summaries != nullptr) summaries->add(*file, sources_.stamp_when_read(*file));
  return imports_if_script(*file);
}

std::vector<std::string> TrainingScripts::importing(const std::vector<std::string>& files, SettingsFinder& settings,
                                                    SummaryCache* summaries) {
  std::set<fs::path> projects;
  std::set<std::string> modules;
  std::set<std::string> packages;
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
      if (Names words = imports_of(path, summaries); !words.hashes.empty()) entry->second[path] = std::move(words);
    }
    for (const auto& script : entry->second) {
      const auto is_imported = [&](const std::string& name) { return script.second.has(name); };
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
    if (!scripts.contains(path) && !is_source_within(path, project)) continue;
    const Names words = imports_of(path, nullptr);
    changed |= std::exchange(scripts[path], words) != words;
    if (words.hashes.empty()) scripts.erase(path);
  }
  return changed;
}

}  // namespace torchvet
