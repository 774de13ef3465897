#include "server/workspace/disk.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "grammar/limits.h"

namespace torchvet {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

fs::path normal_path(const fs::path& path) {
  const fs::path normal = fs::absolute(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

std::error_code read_bytes(std::FILE* stream, std::string& bytes) {
  std::array<char, 1U << 16U> block{};
  while (bytes.size() <= parse_limits::kFileBytes && std::feof(stream) == 0) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), stream);
    if (std::ferror(stream) != 0) return {errno, std::generic_category()};
    bytes.append(block.data(), count);
  }
  return {};
}

std::error_code read_bytes(const fs::path& path, std::string& bytes) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(path.c_str(), "rb"), std::fclose);
  return stream ? read_bytes(stream.get(), bytes) : std::error_code(errno, std::generic_category());
}

}  // namespace torchvet
