#include "server/workspace/baseline.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "analyzers/rules/registry.h"
#include "server/workspace/disk.h"
#include "server/workspace/usage_error.h"

namespace torchvet {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

/// As it reads back from the file, which holds only UTF-8.
std::string storable(const std::string& text) {
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

/// The code without what a formatter changes: spaces, line breaks, the kind of quotes, and trailing commas.
std::string squeezed(std::string_view code) {
  std::string result;
  for (const char c : code) {
    if (c == ' ' || c == '\t' || is_newline(c)) continue;
    if ((c == ')' || c == ']' || c == '}') && result.ends_with(',')) result.pop_back();
    result += c == '"' ? '\'' : c;
  }
  return result;
}

/// Such as `Block.forward`.
std::string scope_of(const Label& place) {
  std::string scope;
  for (const Node* node : nodes_over(place.file->outline().tree.root(), place.range)) {
    if (node->is(Syntax::Function) || node->is(Syntax::Class))
      scope.append(scope.empty() ? "" : ".").append(spelling(node->name()));
  }
  return scope;
}

}  // namespace

std::strong_ordering Baseline::Entry::operator<=>(const Entry& other) const {
  // A formatter adds parentheses to break a line.
  const auto bare = [](std::string text) {
    std::erase_if(text, [](char c) { return c == '(' || c == ')'; });
    return text;
  };
  if (const auto order = std::tie(path, code) <=> std::tie(other.path, other.code); std::is_neq(order)) return order;
  return std::pair(bare(source), scope) <=> std::pair(bare(other.source), other.scope);
}

Baseline::Baseline(const std::filesystem::path& file) : folder_(normal_path(file).parent_path()) {}

Baseline Baseline::read(const std::filesystem::path& file) {
  const std::string name = "the baseline `" + file.string() + "`";
  std::ifstream stream(file, std::ios::binary);
  if (!stream || is_folder(file))
    throw UsageError("cannot read " + name + ": " + std::generic_category().message(stream ? EISDIR : errno) +
                     "; `--write-baseline` makes one");
  Baseline baseline(file);
  try {
    const Json json = Json::parse(stream);
    if (const int version = json.at("version"); version != kVersion)
      throw UsageError(name + " has format version " + std::to_string(version) + ", which needs another torchvet");
    for (const Json& entry : json.at("findings"))
      baseline.entries_.insert({entry.at("path"), entry.at("code"), entry.at("source"), entry.at("scope")});
  } catch (const Json::exception& error) {
    throw UsageError(name + " is damaged, or is some other file:" + std::string(cut(error.what(), ']').second));
  }
  return baseline;
}

std::string Baseline::relative(const std::string& path) const {
  return storable(std::filesystem::path(path).lexically_relative(folder_));
}

Baseline::Entry Baseline::entry_of(const Finding& finding) const {
  const Label& place = finding.place;
  return {relative(place.file->path), std::string(finding.code), storable(squeezed(place.range.in(place.file->text))),
          storable(scope_of(place))};
}

void Baseline::remove_accepted(std::vector<Finding>& findings) const {
  std::multiset<Entry> unused = entries_;
  // What is left after the first round may have moved to another function, or had its function renamed.
  for (const bool by_scope : {true, false}) {
    std::erase_if(findings, [&](const Finding& finding) {
      Entry wanted = entry_of(finding);
      if (!by_scope) wanted.scope.clear();
      const auto entry = unused.lower_bound(wanted);
      if (entry == unused.end()) return false;
      if (!by_scope) wanted.scope = entry->scope;
      if (std::is_neq(*entry <=> wanted)) return false;
      unused.erase(entry);
      return true;
    });
  }
}

void Baseline::update(std::span<const std::string> checked, const Selection& selection,
                      std::span<const Finding> findings) {
  std::set<std::string> replaced;
  std::set<std::string> unread;
  for (const std::string& path : checked) replaced.insert(relative(path));
  for (const Finding& finding : findings) {
    if (finding.place.file->unreadable) unread.insert(relative(finding.place.file->path));
  }
  std::erase_if(entries_, [&](const Entry& entry) {
    const bool was_sought = replaced.contains(entry.path) && selection.enables(entry.code, true) &&
                            (entry.code == kUncheckedCode.code || !unread.contains(entry.path));
    return was_sought || !is_file(folder_ / entry.path);
  });
  for (const Finding& finding : findings) entries_.insert(entry_of(finding));
}

std::string Baseline::text() const {
  Json findings = Json::array();
  for (const Entry& entry : entries_)
    findings.push_back({{"path", entry.path}, {"code", entry.code}, {"scope", entry.scope}, {"source", entry.source}});
  return Json{{"version", kVersion}, {"findings", findings}}.dump(2) + "\n";
}

}  // namespace torchvet
