#include "server/workspace/workspace.h"

#include "analyzers/check/check.h"
#include "analyzers/check/trace.h"
#include "grammar/limits.h"
#include "server/workspace/discovery.h"
#include "server/workspace/disk.h"
#include "server/workspace/importers.h"
#include "server/workspace/parallel.h"
#include "server/workspace/suppression.h"

namespace torchvet {

Workspace::Workspace(CheckRequest request)
    : request_(std::move(request)), settings_(request_.isolated), checked_(find_checked()), program_(*this, checked_) {}

std::vector<std::string> Workspace::find_checked() {
  std::vector<std::string> paths = discover(request_.paths, settings_);
  for (const auto& [path, text] : request_.buffers) paths.push_back(path);
  for (const std::string& path : request_.paths) {
    if (is_folder(path)) given_folders_.push_back(normal_path(path));
  }
  // Bad settings are reported before any work is done.
  for (const std::string& path : paths) settings_.of_folder(parent_folder(path));
  return paths;
}

Decoded Workspace::read(const std::string& path) const {
  const auto failure = [](std::string message) { return Decoded{"", Problem{{}, std::move(message)}}; };
  std::string bytes;
  if (const auto buffer = request_.buffers.find(path); buffer != request_.buffers.end()) bytes = buffer->second;
  else if (const std::error_code error = read_bytes(path, bytes)) return failure("cannot be read: " + error.message());
  if (language_of(path) == Language::Cpp && bytes.size() <= parse_limits::kFileBytes)
    return decode_cpp(std::move(bytes));
  if (bytes.size() > parse_limits::kFileBytes) return failure("the file is larger than the limit of 8 MiB");
  if (path.ends_with(".ipynb")) return failure("notebooks are not supported");
  return decode_python(std::move(bytes));
}

bool Workspace::is_file(const std::string& path) const {
  return request_.buffers.contains(path) || torchvet::is_file(path);
}

bool Workspace::is_folder(const std::string& path) const { return torchvet::is_folder(path); }

std::vector<std::string> Workspace::import_roots(const std::string& folder) const {
  const std::scoped_lock lock(mutex_);
  if (const auto known = roots_.find(folder); known != roots_.end()) return known->second;
  // A dependency outside the project finds its own imports as the checked files do.
  const bool installed = folder.find("/site-packages/") != std::string::npos;
  return roots_[folder] = find_import_roots(folder.empty() ? "/" : folder,
                                            settings_.of_folder(installed ? parent_folder(checked_.front()) : folder),
                                            given_folders_);
}

bool Workspace::is_wanted(const Finding& finding) const {
  const std::string& path = finding.place.file->path;
  const Settings& settings = settings_.of_folder(parent_folder(path));
  if (finding.assumes_training && settings.matches(settings.inference_only, path)) return false;
  const bool selected = request_.selection.enables(finding.code, settings.selection.enables(finding.code, true));
  return selected && !settings.ignores(path, finding.code) && !is_suppressed(finding);
}

std::vector<Finding> Workspace::check(Trace* trace) {
  std::vector<std::string> paths = checked_;
  if (given_folders_.empty()) std::ranges::move(find_training_scripts(checked_, settings_), std::back_inserter(paths));
  std::vector<std::vector<Finding>> by_file(paths.size());
  for_each_in_parallel(paths.size(), [&](std::size_t index) {
    by_file[index] = check_file(program_, program_.file(paths[index]), trace);
  });
  std::vector<Finding> findings;
  for (std::vector<Finding>& some : by_file) std::ranges::move(some, std::back_inserter(findings));
  merge_findings(findings);
  std::erase_if(findings, [&](const Finding& finding) {
    const bool wanted = is_wanted(finding);
    if (!wanted && trace != nullptr) trace->note_silenced(finding);
    return !wanted;
  });
  return findings;
}

}  // namespace torchvet
