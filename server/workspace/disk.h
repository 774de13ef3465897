#pragma once

#include <filesystem>
#include <string>
#include <system_error>

namespace torchvet {

/// Empty if it is not set.
std::string environment_variable(const char* name);

// None of these throws: what cannot be examined is neither a file nor a folder.
bool is_file(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);
/// Absolute, with no `..` and no trailing slash. Links are not followed, so that paths stay as the user knows them.
std::filesystem::path normal_path(const std::filesystem::path& path);

/// Changes whenever the file does. All that do not exist have the same one.
struct Stamp {
  std::int64_t size = 0;
  std::int64_t changed = 0;
  std::uint64_t inode = 0;

  bool operator==(const Stamp&) const = default;
};
Stamp stamp_of(const std::filesystem::path& path);

/// Puts `bytes` in the place of a file that still holds `expected`, all at once, through any link to it, and with its
/// permissions. Returns why not, if it has left the file as it was.
std::string replace_file(const std::filesystem::path& path, const std::string& expected, const std::string& bytes);

std::size_t size_limit(const std::filesystem::path& path);
/// Reads a file, or as much of it as shows that it is past the size limit.
std::error_code read_bytes(const std::filesystem::path& path, std::string& bytes);
std::error_code read_bytes(const std::filesystem::path& path, std::size_t limit, std::string& bytes);
std::error_code read_bytes(std::FILE* stream, std::size_t limit, std::string& bytes);

}  // namespace torchvet
