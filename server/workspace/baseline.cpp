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

/// The code without what a formatter changes: spaces, line breaks, comments, the kind of quotes, and trailing commas.
std::string squeezed(std::string_view code) {
  std::string result;
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (const auto end = code[at] == '#' ? code.find_first_of("\r\n", at) : code.size(); end < code.size()) at = end;
    const char c = code[at];
    if (c == ' ' || c == '\t' || is_newline(c)) continue;
    if ((c == ')' || c == ']' || c == '}') && result.ends_with(',')) result.pop_back();
    result += c == '"' ? '\'' : c;
  }
  return result;
}

/// What is compared of it. A formatter also adds parentheses to break a line, and writes `.5E3` as `0.5e3`.
std::string comparable(std::string_view source) {
  std::string result;
  for (std::size_t at = 0; at < source.size(); ++at) {
    const bool is_padding = source.substr(at).starts_with("0.") || (source[at] == '0' && result.ends_with('.'));
    if (!is_padding && source[at] != '(' && source[at] != ')') result += source[at];
  }
  return lower_case(result);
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
  if (const auto order = std::tie(path, code) <=> std::tie(other.path, other.code); std::is_neq(order)) return order;
  return std::pair(comparable(source), scope) <=> std::pair(comparable(other.source), other.scope);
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
    throw UsageError(name + " is damaged, or is some other file:" + std::string(cut(error.what(), ']').second) +
                     "; after a merge conflict, delete it and write it again");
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

std::multiset<Baseline::Entry>::const_iterator Baseline::find(const std::multiset<Entry>& entries,
                                                              const Finding& finding, bool by_scope) const {
  Entry wanted = entry_of(finding);
  if (!by_scope) wanted.scope.clear();
  const auto entry = entries.lower_bound(wanted);
  if (!by_scope && entry != entries.end()) wanted.scope = entry->scope;
  return entry != entries.end() && std::is_eq(*entry <=> wanted) ? entry : entries.end();
}

bool Baseline::has(const Finding& finding) const { return find(entries_, finding, false) != entries_.end(); }

void Baseline::remove_accepted(std::vector<Finding>& findings) const {
  std::multiset<Entry> unused = entries_;
  // What is left after the first round may have moved to another function, or had its function renamed.
  for (const bool by_scope : {true, false}) {
    std::erase_if(findings, [&](const Finding& finding) {
      const auto entry = find(unused, finding, by_scope);
      if (entry == unused.end()) return false;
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
