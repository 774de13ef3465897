#include "server/workspace/discovery.h"

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>
#include <set>

#include "grammar/notebook.h"
#include "grammar/parse.h"
#include "server/workspace/disk.h"
#include "server/workspace/gitignore.h"
#include "server/workspace/usage_error.h"

namespace torchvet {
namespace {

namespace fs = std::filesystem;

constexpr Words kSkippedFolders =
    ".git .hg .svn .venv venv .tox .nox .eggs .direnv .mypy_cache .ruff_cache .pytest_cache .ipynb_checkpoints "
    ".torchvet_cache __pycache__ __pypackages__ node_modules site-packages _build dist";

bool is_skipped(const fs::path& folder) {
  if (is_one_of(folder.filename().native(), kSkippedFolders) || folder.filename() == "build")
    return !is_file(folder / "__init__.py");
  return is_file(folder / "pyvenv.cfg") || is_folder(folder / "conda-meta") || is_file(folder / "CACHEDIR.TAG");
}

bool is_source(const fs::path& path) {
  return path.extension() == ".py" || is_notebook(path.native()) || language_of(path.native()) == Language::Cpp;
}

/// Breadth first, so that a limit on the entries that are listed leaves out the deepest.
void add_folder(const fs::path& top, SettingsFinder& finder, bool reads_gitignore, std::size_t limit,
                std::set<std::string>& found) {
  std::deque<std::pair<fs::path, GitIgnore>> folders{{top, reads_gitignore ? GitIgnore::of(top) : GitIgnore()}};
  for (bool is_top = true; !folders.empty() && limit > 0; folders.pop_front(), is_top = false) {
    auto& [folder, git] = folders.front();
    std::error_code error;
    std::map<std::string, fs::directory_entry, std::less<>> entries;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator() && limit > 0;
         entry.increment(error), --limit)
      entries.emplace(entry->path().filename(), *entry);
    if (error) found.insert(folder);
    if (reads_gitignore && !is_top) {
      // A repository within another is not bound by that one's patterns.
      if (entries.contains(".git")) git = GitIgnore::of(folder);
      else if (entries.contains(".gitignore")) git = git.of_subfolder(folder);
    }
    const Settings& settings = finder.of_folder(folder);
    for (const fs::directory_entry& entry : std::views::values(entries)) {
      if (settings.excludes(entry.path())) continue;
      // Links to folders are not followed, so there are no loops.
      if (entry.is_directory(error)) {
        if (!entry.is_symlink(error) && !git.ignores(entry.path(), true) && !is_skipped(entry.path()))
          folders.emplace_back(entry.path(), git);
      } else if (is_source(entry.path()) && !entry.is_other(error) && !git.ignores(entry.path(), false)) {
        found.insert(entry.path());
      }
    }
  }
}

fs::path above_packages(fs::path folder) {
  while (folder.has_relative_path() && is_file(folder / "__init__.py")) folder = folder.parent_path();
  return folder;
}

/// The `site-packages` of the environment in the settings, else of the active one, else of the project's `.venv`.
void add_environment(const Settings& settings, const fs::path& project, std::vector<fs::path>& roots) {
  std::optional<fs::path> environment = settings.environment;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const std::string value = environment_variable(variable);
    if (!environment && !value.empty()) environment = normal_path(value);
  }
  std::set<fs::path> found;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(environment.value_or(project / ".venv") / "lib", error)) {
    if (entry.path().filename().native().starts_with("python") && is_folder(entry.path() / "site-packages"))
      found.insert(entry.path() / "site-packages");
  }
  if (found.empty() && settings.environment) found.insert(*settings.environment);
  roots.insert(roots.end(), found.begin(), found.end());
}

}  // namespace

std::vector<std::string> discover(const std::vector<std::string>& paths, SettingsFinder& settings, Discovery options) {
  std::set<std::string> found;
  for (const std::string& given : paths) {
    std::error_code error;
    if (!fs::exists(given, error))
      throw UsageError("cannot check `" + given + "`: " + (error ? error.message() : "no such file or folder"));
    if (options.forces_exclusion && is_passed_over(normal_path(given), settings)) continue;
    if (is_folder(given)) add_folder(normal_path(given), settings, options.reads_gitignore, SIZE_MAX, found);
    else found.insert(normal_path(given));
  }
  return {found.begin(), found.end()};
}

bool is_passed_over(const fs::path& path, SettingsFinder& finder) {
  const Settings& settings = finder.of_folder(path.parent_path());
  const fs::path top = project_folder(normal_path("."));
  for (fs::path folder = path; folder.native().starts_with(top.native() + "/"); folder = folder.parent_path()) {
    if (is_folder(folder) && is_skipped(folder)) return true;
  }
  return settings.excludes(path);
}

std::vector<std::string> list_nearest(const fs::path& folder, SettingsFinder& settings, std::size_t limit) {
  std::set<std::string> found;
  add_folder(folder, settings, true, limit, found);
  return {found.begin(), found.end()};
}

bool is_source_within(const fs::path& path, const fs::path& top) {
  fs::path folder = path.parent_path();
  while (folder != top && folder.has_relative_path() && !is_skipped(folder)) folder = folder.parent_path();
  return folder == top && is_source(path);
}

fs::path project_folder(const fs::path& folder) {
  // The folders within a package need no `__init__.py`.
  fs::path outermost = folder;
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (is_file(above / "__init__.py")) outermost = above.parent_path();
    if (is_file(above / "pyproject.toml") || is_folder(above / ".git") || is_file(above / ".git")) return above;
  }
  return outermost;
}

std::vector<std::string> find_import_roots(const fs::path& folder, const Settings& settings,
                                           const std::vector<fs::path>& given) {
  fs::path project = project_folder(folder);
  for (const fs::path& root : given) {
    if (project.native().starts_with(root.native() + "/") && !is_file(project / "pyproject.toml"))
      project = above_packages(root);
  }
  std::vector<fs::path> roots = settings.source_roots;
  // A script is run from its own folder or from any folder above it.
  for (fs::path above = above_packages(folder); above.native().starts_with(project.native());
       above = above.parent_path()) {
    roots.push_back(above);
    if (!above.has_relative_path()) break;
  }
  roots.insert(roots.end(), {above_packages(folder), project, project / "src"});
  add_environment(settings, project, roots);
  roots.push_back(folder);
  std::vector<std::string> unique;
  for (const fs::path& root : roots) {
    if (std::ranges::find(unique, root.native()) == unique.end() && is_folder(root)) unique.push_back(root);
  }
  return unique;
}

}  // namespace torchvet
