#include "server/workspace/workspace.h"

#include "analyzers/check/check.h"
#include "analyzers/check/trace.h"
#include "server/workspace/disk.h"
#include "server/workspace/finding_cache.h"
#include "server/workspace/parallel.h"

namespace torchvet {

Workspace::Workspace(Session& session, CheckRequest request)
    : session_(session),
      request_(std::move(request)),
      settings_(request_.isolated),
      checked_(find_checked()),
      program_(*this, checked_) {
  if (!request_.cache) return;
  summaries_.emplace(cache_.emplace(*request_.cache));
  trees_ = std::make_shared<TreeCache>(*request_.cache);
}

std::vector<std::string> Workspace::find_checked() {
  std::vector<std::string> paths = discover(request_.paths, request_.buffers, settings_, request_.discovery, warnings_);
  for (const std::string& path : request_.paths) {
    if (torchvet::is_folder(path)) given_folders_.push_back(normal_path(path));
  }
  // Bad settings are reported before any work is done, but only those that govern what was asked for.
  std::set<std::string> folders(given_folders_.begin(), given_folders_.end());
  for (const std::string& path : paths) folders.insert(parent_folder(path));
  for (const std::string& folder : folders) {
    if (!request_.tolerates_bad_settings) settings_.require(folder);
    heeded_settings(folder);
  }
  return paths;
}

const Settings& Workspace::heeded_settings(const std::string& folder) const {
  const Settings& settings = settings_.of_folder(folder);
  warnings_.insert(settings.warnings.begin(), settings.warnings.end());
  if (settings.error) warnings_.insert(*settings.error + " (these settings were not used)");
  return settings;
}

std::shared_ptr<const SourceFile> Workspace::load(const std::string& path, SourceFile::Role role) const {
  std::shared_ptr<const SourceFile> file = session_.sources.load(
      path, role, [trees = trees_](const SourceFile& read) { return trees ? trees->recall(read) : std::nullopt; });
  const std::scoped_lock lock(mutex_);
  loaded_.push_back(file.get());
  return file;
}

bool Workspace::is_current() const {
  return std::ranges::all_of(loaded_, [this](const SourceFile* file) { return session_.sources.is_current(*file); });
}

bool Workspace::finds_imports_as(const Workspace& other) const {
  return std::ranges::all_of(other.roots_, [this](const auto& old) { return import_roots(old.first) == old.second; }) &&
         std::ranges::all_of(other.files_, [this](const auto& old) { return is_file(old.first) == old.second; }) &&
         std::ranges::all_of(other.folders_, [this](const auto& old) { return is_folder(old.first) == old.second; });
}

void Workspace::continue_from(Workspace& previous) {
  const std::string& path = checked_.front();
  const SourceFile& before = previous.program_.file(path);
  QuietRuns kept = previous.quiet_runs_.after_edit(before, program_.file(path));
  // Asking again also makes this check depend on the answers, though none of its own runs may need them.
  const auto is_same = [&](const SourceFile* file) { return file == &before || file == &program_.file(file->path); };
  if (!kept.empty() && finds_imports_as(previous) && std::ranges::all_of(previous.loaded_, is_same))
    quiet_runs_ = std::move(kept);
}

bool Workspace::is_excluded(const std::string& path) const {
  return settings_.of_folder(parent_folder(path)).excludes(path);
}

bool Workspace::shows_notes_in(const std::string& path) const {
  return settings_.of_folder(parent_folder(path)).shows_notes;
}

bool Workspace::ask(Answers& answers, const std::string& path, bool (*test)(const std::filesystem::path&)) const {
  std::unique_lock lock(mutex_);
  if (const auto known = answers.find(path); known != answers.end()) return known->second;
  lock.unlock();
  const bool answer = test(path);
  lock.lock();
  return answers[path] = answer;
}

bool Workspace::is_file(const std::string& path) const {
  return session_.sources.has_buffer(path) ? ask(files_, path, [](const std::filesystem::path&) { return true; })
                                           : ask(files_, path, torchvet::is_file);
}

bool Workspace::is_folder(const std::string& path) const { return ask(folders_, path, torchvet::is_folder); }

const Summary* Workspace::summary(const std::string& path) const {
  return summaries_ && !session_.sources.has_buffer(path) ? summaries_->find(path) : nullptr;
}

std::vector<std::string> Workspace::import_roots(const std::string& folder) const {
  const std::scoped_lock lock(mutex_);
  if (const auto known = roots_.find(folder); known != roots_.end()) return known->second;
  // A dependency outside the project finds its own imports as the checked files do.
  const bool installed = folder.find("/site-packages/") != std::string::npos;
  return roots_[folder] =
             find_import_roots(folder.empty() ? "/" : folder,
                               heeded_settings(installed ? parent_folder(checked_.front()) : folder), given_folders_);
}

bool Workspace::is_wanted(const Finding& finding) const {
  const Settings& settings = settings_.of_folder(parent_folder(finding.place.file->path));
  const auto is_silenced = [&](const Finding& placed) {
    const std::string& path = placed.place.file->path;
    return (placed.assumes_training && settings.matches(settings.inference_only, path)) ||
           settings.ignores(path, placed.code) || suppressions_.covers(placed);
  };
  const bool selected = request_.selection.enables(finding.code, settings.selection.enables(finding.code, true));
  if (!selected || is_silenced(finding)) return false;
  if (!finding.is_at_caller) return true;
  // What a check of the whole project accepts must not come back when only its caller is checked.
  Finding at_cause = finding;
  at_cause.place = finding.related.front();
  return !is_silenced(at_cause) && !(request_.baseline && request_.baseline->has(at_cause));
}

void Workspace::add_unused_suppressions(std::vector<Finding>& findings) {
  std::vector<Finding> unused;
  for (const std::string& path : checked_) {
    const auto own = std::ranges::equal_range(
        findings, path, {}, [](const Finding& finding) -> const std::string& { return finding.place.file->path; });
    std::ranges::move(suppressions_.find_unused(program_.file(path), own), std::back_inserter(unused));
  }
  std::ranges::move(unused, std::back_inserter(findings));
  merge_findings(findings);
}

std::vector<Finding> Workspace::findings_of(LazyFile& file, Trace* trace) {
  std::optional<FindingCache> cache;
  if (cache_ && trace == nullptr) cache.emplace(*cache_, !given_folders_.empty());
  if (auto known = cache ? cache->load(program_, file) : std::nullopt) return std::move(*known);
  Questions questions;
  Program noting(program_, questions);
  const bool is_alone = checked_.size() == 1 && file.role == SourceFile::Role::Checked;
  std::vector<Finding> found = is_alone ? check_file(noting, file.read(), trace, for_each_in_parallel, &quiet_runs_)
                                        : check_file(noting, file.read(), trace);
  if (file.role == SourceFile::Role::Checked)
    std::ranges::move(find_mistyped_suppressions(file.read()), std::back_inserter(found));
  if (cache) cache->store(file.read(), questions, found);
  if (trees_) trees_->note(questions);
  return found;
}

std::vector<Finding> Workspace::check(Trace* trace) {
  std::vector<std::string> paths = checked_;
  if (given_folders_.empty()) {
    std::ranges::move(session_.scripts.importing(checked_, settings_, summaries_ ? &*summaries_ : nullptr),
                      std::back_inserter(paths));
  }
  std::vector<std::vector<Finding>> by_file(paths.size());
  std::atomic<std::size_t> done = 0;
  for_each_in_parallel(paths.size(), [&](std::size_t index) {
    by_file[index] = findings_of(program_.lazy_file(paths[index]), trace);
    if (request_.progress) request_.progress(++done, paths.size());
  });
  if (summaries_) {
    for (const SourceFile* file : loaded_) summaries_->add(*file, session_.sources.stamp_when_read(*file));
    summaries_->save();
    trees_->save();
  }
  std::vector<Finding> findings;
  for (std::vector<Finding>& some : by_file) std::ranges::move(some, std::back_inserter(findings));
  merge_findings(findings);
  if (request_.reports_unused_suppressions) add_unused_suppressions(findings);
  std::erase_if(findings, [&](const Finding& finding) {
    const bool wanted = is_wanted(finding);
    if (!wanted && trace != nullptr) trace->note_silenced(finding);
    return !wanted;
  });
  if (request_.baseline) request_.baseline->remove_accepted(findings);
  return findings;
}

}  // namespace torchvet
