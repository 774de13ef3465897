#include "server/lsp/rule_pages.h"

#include <cstdlib>
#include <fstream>

#include "server/workspace/disk.h"

namespace torchvet::lsp {
namespace {

std::optional<std::filesystem::path> cache_folder() {
  for (const auto& [variable, within] : {std::pair("XDG_CACHE_HOME", "."), std::pair("HOME", ".cache")}) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
    if (value != nullptr && *value == '/') return normal_path(std::filesystem::path(value) / within / "torchvet");
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> rule_page_file(const Rule& rule) {
  const auto folder = cache_folder();
  if (!folder) return std::nullopt;
  const std::filesystem::path path = *folder / "rules" / (std::string(rule.code) + ".md");
  if (std::string known; !read_bytes(path, known) && known == rule_page(rule)) return path.string();
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  return std::ofstream(path, std::ios::binary) << rule_page(rule) << std::flush ? std::optional(path.string())
                                                                                : std::nullopt;
}

}  // namespace torchvet::lsp
