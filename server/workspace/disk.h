#pragma once

#include <filesystem>
#include <string>
#include <system_error>

namespace torchvet {

// None of these throws: what cannot be examined is neither a file nor a folder.
bool is_file(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);
/// Absolute, with no `..` and no trailing slash. Links are not followed, so that paths stay as the user knows them.
std::filesystem::path normal_path(const std::filesystem::path& path);

/// Reads a file, or as much of it as shows that it is past the size limit.
std::error_code read_bytes(const std::filesystem::path& path, std::string& bytes);
std::error_code read_bytes(std::FILE* stream, std::string& bytes);

}  // namespace torchvet
