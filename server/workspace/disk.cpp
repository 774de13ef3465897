#include "server/workspace/disk.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "grammar/limits.h"
#include "grammar/notebook.h"

namespace torchvet {

namespace fs = std::filesystem;

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
  return value != nullptr ? value : "";
}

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

Stamp stamp_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_size, status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec, status.st_ino};
}

std::string replace_file(const fs::path& path, const std::string& expected, const std::string& bytes) {
  const auto cause = [] { return std::generic_category().message(errno); };
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  struct stat status{};
  if (error || stat(real.c_str(), &status) != 0) return error ? error.message() : cause();
  // Renaming would get past this, and so would root.
  if ((status.st_mode & 0222U) == 0 || access(real.c_str(), W_OK) != 0) return "it is read-only";

  std::string temporary = real.parent_path() / ".torchvet-XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return "cannot write beside it: " + cause();
  std::string_view rest = bytes;
  for (ssize_t count = 0; !rest.empty() && (count = write(descriptor, rest.data(), rest.size())) > 0;)
    rest.remove_prefix(static_cast<std::size_t>(count));
  // Only root can keep the owner of someone else's file, but its group can be kept.
  if (rest.empty() && fchown(descriptor, status.st_uid, status.st_gid) != 0)
    std::ignore = fchown(descriptor, geteuid(), status.st_gid);
  std::string failure =
      rest.empty() && fchmod(descriptor, status.st_mode) == 0 && fsync(descriptor) == 0 ? "" : cause();
  if (close(descriptor) != 0 && failure.empty()) failure = cause();

  // It may have been fixed already, under another name.
  std::string current;
  if (failure.empty() &&
      (read_bytes(real, std::max(expected.size(), bytes.size()), current) || (current != expected && current != bytes)))
    failure = "it changed while it was being checked";
  if (failure.empty() && std::rename(temporary.c_str(), real.c_str()) != 0) failure = cause();
  if (!failure.empty()) fs::remove(temporary, error);
  return failure;
}

std::size_t size_limit(const fs::path& path) {
  return is_notebook(path.native()) ? parse_limits::kNotebookBytes : parse_limits::kFileBytes;
}

std::error_code read_bytes(std::FILE* stream, std::size_t limit, std::string& bytes) {
  std::array<char, 1U << 16U> block;
  while (bytes.size() <= limit && std::feof(stream) == 0) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), stream);
    if (std::ferror(stream) != 0) return {errno, std::generic_category()};
    bytes.append(block.data(), count);
  }
  return {};
}

std::error_code read_bytes(const fs::path& path, std::string& bytes) {
  return read_bytes(path, size_limit(path), bytes);
}

std::error_code read_bytes(const fs::path& path, std::size_t limit, std::string& bytes) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(path.c_str(), "rb"), std::fclose);
  return stream ? read_bytes(stream.get(), limit, bytes) : std::error_code(errno, std::generic_category());
}

}  // namespace torchvet
