#include "server/lsp/documents.h"

#include "server/lsp/positions.h"
#include "server/workspace/fixing.h"
#include "server/workspace/uri.h"
#include "server/workspace/usage_error.h"

namespace torchvet::lsp {
namespace {

/// A client sends text that it has decoded, so a mark overrules any `coding` line in it.
std::string as_bytes(const std::string& text) {
  return std::string(text.starts_with(kByteOrderMark) ? "" : kByteOrderMark) + text;
}

CheckRequest request_for(const Document& document) { return {.buffers = {document.path}}; }

}  // namespace

Document* Documents::find(const std::string& uri) {
  const auto found = open_.find(uri);
  return found == open_.end() ? nullptr : &found->second;
}

const Document* Documents::at_path(const std::string& path) const {
  const auto found = std::ranges::find_if(open_, [&](const auto& entry) { return entry.second.path == path; });
  return found == open_.end() ? nullptr : &found->second;
}

Document* Documents::next_to_publish() {
  if (Document* last = find(last_edited_); last != nullptr && !last->is_published) return last;
  const auto found = std::ranges::find_if(open_, [](const auto& entry) { return !entry.second.is_published; });
  return found == open_.end() ? nullptr : &found->second;
}

void Documents::open(const std::string& uri, const std::string& language, std::string text, std::int64_t version) {
  std::string name = uri;
  std::ranges::replace(name, '/', '_');
  std::string path =
      path_of_uri(uri).value_or((folders.empty() ? normal_path(".").string() : folders.front()) + "/" + name);
  if (is_one_of(language, "cpp c cuda cuda-cpp") && language_of(path) != Language::Cpp) path += ".cpp";
  // A file that is new can be what another has failed to import.
  if (!is_file(path) && path_of_uri(uri)) check_all_again();
  changed(open_[uri] = {uri, std::move(path), std::move(text), version});
}

void Documents::changed(Document& document) {
  session_.sources.set_buffer(document.path, as_bytes(document.text));
  last_edited_ = document.uri;
  outdate(document);
  if (session_.scripts.refresh(document.path)) check_all_again();
}

void Documents::close(const std::string& uri) {
  const auto closed = open_.extract(uri);
  if (!closed) return;
  session_.sources.drop_buffer(closed.mapped().path);
  // One file may be open under two URIs.
  if (const Document* twin = at_path(closed.mapped().path)) changed(*find(twin->uri));
  changed_on_disk(closed.mapped().path, false);
}

void Documents::read_all_again() {
  session_.scripts.forget();
  check_all_again();
}

void Documents::missed_edit(std::string_view message) {
  for (auto& [uri, document] : open_) {
    if (!mentions(message, {uri + '"'})) continue;
    document.is_behind = true;
    outdate(document);
  }
}

void Documents::changed_on_disk(const std::string& path, bool is_new_or_gone) {
  const bool is_settings = path.ends_with(".toml");
  if (is_settings) session_.scripts.forget();
  if (session_.scripts.refresh(path) || is_settings || is_new_or_gone) check_all_again();
}

void Documents::outdate(Document& document) {
  document.is_stale = true;
  document.is_published = false;
}

void Documents::check_all_again() {
  for (auto& [uri, document] : open_) outdate(document);
}

bool Documents::find_outdated(const std::string& uri) {
  bool found = false;
  for (auto& [other, document] : open_) {
    if (!document.is_stale && document.workspace && !document.workspace->is_current()) outdate(document);
    found |= document.is_stale && other != uri;
  }
  return found;
}

const std::vector<Finding>& Documents::findings(Document& document) {
  if (document.is_behind)
    throw UsageError("an edit to " + document.path + " was not valid Unicode; remove it, and open the file again");
  if (!document.is_stale && (!document.workspace || document.workspace->is_current())) return document.findings;
  document.is_stale = false;
  document.is_published = false;
  document.findings.clear();
  trim_parser_cache();
  // It holds the parsed files until the new check has taken them.
  const std::unique_ptr<Workspace> previous = std::move(document.workspace);
  auto workspace = std::make_unique<Workspace>(session_, request_for(document));
  if (workspace->is_excluded(document.path)) return document.findings;
  if (previous) workspace->continue_from(*previous);
  document.findings = workspace->check();
  document.workspace = std::move(workspace);
  return document.findings;
}

std::optional<Inspection> Documents::inspect_at(Document& document, std::uint32_t offset) {
  findings(document);
  if (!document.workspace) return std::nullopt;
  Program& program = document.workspace->program();
  return inspect(program, program.file(document.path), offset);
}

std::string Documents::fixed_text(Document& document) {
  const auto is_safe = [](const Finding& finding) { return finding.fix && finding.fix->safety == Safety::Safe; };
  if (std::ranges::none_of(findings(document), is_safe)) return document.text;
  const Fixing result = fix_repeatedly(session_, request_for(document), Remedy::SafeFixes);
  session_.sources.set_buffer(document.path, as_bytes(document.text));
  const auto fixed = result.files.find(document.path);
  if (fixed == result.files.end()) return document.text;
  return fixed->second.after.substr(document.text.starts_with(kByteOrderMark) ? 0 : kByteOrderMark.size());
}

}  // namespace torchvet::lsp
