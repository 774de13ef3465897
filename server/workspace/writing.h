#pragma once

#include <filesystem>
#include <string>

namespace torchvet {

/// Whether it is a pipe, a device, or something that is already open, as `/dev/stdout` is.
bool is_stream(const std::filesystem::path& path);

// These change a file all at once or not at all, through any symbolic link to it. It keeps its owner, its permissions
// and its extended attributes, and no signal leaves a temporary file. Each returns why not, or else nothing.

/// Puts `bytes` in the place of a file that still holds `expected`.
std::string replace_file(const std::filesystem::path& path, const std::string& expected, const std::string& bytes);

/// Makes a file and its folders, or replaces it. What cannot be replaced, such as a stream or a mounted file, is
/// written in place.
std::string write_file(const std::filesystem::path& path, const std::string& bytes);

/// Tries whether `write_file` would succeed. It changes nothing, and makes no folder.
std::string prepare_to_write(const std::filesystem::path& path);

}  // namespace torchvet
