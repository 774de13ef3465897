#include "server/workspace/gitignore.h"

#include <fnmatch.h>

#include <algorithm>

#include "grammar/text.h"
#include "server/workspace/discovery.h"
#include "server/workspace/disk.h"

namespace torchvet {
namespace {

namespace fs = std::filesystem;

/// `**` stands for any number of names, and at the end for at least one.
bool parts_match(const std::vector<std::string>& parts, const std::vector<std::string>& names) {
  // Whether the parts so far can have used up that many names.
  std::vector<bool> reached(names.size() + 1);
  reached[0] = true;
  for (const std::string& part : parts) {
    std::vector<bool> next(reached.size());
    for (std::size_t used = 0; used <= names.size(); ++used) {
      if (part == "**")
        next[used] = (reached[used] && &part != &parts.back()) || (used > 0 && (next[used - 1] || reached[used - 1]));
      else next[used] = used > 0 && reached[used - 1] && fnmatch(part.c_str(), names[used - 1].c_str(), 0) == 0;
    }
    reached = std::move(next);
  }
  return reached.back();
}

fs::path repository_of(const fs::path& folder) {
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (is_folder(above / ".git") || is_file(above / ".git")) return above;
  }
  return project_folder(folder);
}

}  // namespace

void GitIgnore::read(const fs::path& file, const fs::path& folder) {
  std::string text;
  if (!is_file(file) || read_bytes(file, text)) return;
  File read{(folder / "").native().size(), {}};
  for (std::string_view line : split(std::string_view(text).substr(byte_order_mark(text).size()), '\n')) {
    while (line.ends_with('\r') || (line.ends_with(' ') && !line.ends_with("\\ "))) line.remove_suffix(1);
    if (line.starts_with('#')) continue;
    Pattern pattern{.is_negated = line.starts_with('!'), .needs_folder = line.ends_with('/')};
    line.remove_prefix(pattern.is_negated ? 1 : 0);
    line.remove_suffix(pattern.needs_folder ? 1 : 0);
    if (line.empty()) continue;
    if (line.find('/') == std::string_view::npos) pattern.parts.emplace_back("**");
    for (const std::string_view part : split(line, '/')) pattern.parts.emplace_back(part);
    if (!pattern.parts.empty()) read.patterns.push_back(std::move(pattern));
  }
  files_.push_back(std::make_shared<const File>(std::move(read)));
}

GitIgnore GitIgnore::of(const fs::path& folder) {
  fs::path at = repository_of(folder);
  GitIgnore rules;
  rules.read(at / ".git/info/exclude", at);
  for (const fs::path& name : folder.lexically_relative(at)) {
    if (name == ".") break;
    rules = rules.of_subfolder(at);
    at /= name;
    if (rules.ignores(at, true)) return GitIgnore().of_subfolder(folder);
  }
  return rules.of_subfolder(folder);
}

GitIgnore GitIgnore::of_subfolder(const fs::path& folder) const {
  GitIgnore rules = *this;
  rules.read(folder / ".gitignore", folder);
  return rules;
}

bool GitIgnore::ignores(const fs::path& path, bool is_folder) const {
  for (auto file = files_.rbegin(); file != files_.rend(); ++file) {
    const auto views = split(std::string_view(path.native()).substr((*file)->folder_length), '/');
    const std::vector<std::string> names(views.begin(), views.end());
    for (auto pattern = (*file)->patterns.rbegin(); pattern != (*file)->patterns.rend(); ++pattern) {
      // Nearly every pattern already fails on the last name.
      const bool may_match =
          (is_folder || !pattern->needs_folder) && fnmatch(pattern->parts.back().c_str(), names.back().c_str(), 0) == 0;
      if (may_match && parts_match(pattern->parts, names)) return !pattern->is_negated;
    }
  }
  return false;
}

}  // namespace torchvet
