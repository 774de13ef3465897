#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

namespace torchvet {

/// Empty if it is not set.
std::string environment_variable(const char* name);

// None of these throws: what cannot be examined is neither a file nor a folder.
bool is_file(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);
/// Through symbolic and hard links.
bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other);
/// Absolute, with no `..` and no trailing slash. Links are not followed, so that paths stay as the user knows them.
std::filesystem::path normal_path(const std::filesystem::path& path);
/// Absolute and without symbolic links, even one to a file that is still to be made. Only a link in `/proc`, which
/// stands for something that is open, is left.
std::filesystem::path real_path(const std::filesystem::path& path);

/// Changes whenever the file does. All that do not exist have the same one.
struct Stamp {
  std::int64_t size = 0;
  std::int64_t changed = 0;
  std::uint64_t inode = 0;

  bool operator==(const Stamp&) const = default;
};
Stamp stamp_of(const std::filesystem::path& path);

std::size_t size_limit(const std::filesystem::path& path);
/// Reads a file, or as much of it as shows that it is past the size limit.
std::error_code read_bytes(const std::filesystem::path& path, std::string& bytes);
std::error_code read_bytes(const std::filesystem::path& path, std::size_t limit, std::string& bytes);
std::error_code read_bytes(std::FILE* stream, std::size_t limit, std::string& bytes);

/// Returns false, with the cause in `errno`, if it could not.
bool write_all(int descriptor, std::string_view bytes);

/// Closes a file descriptor. A negative one is none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(-1); }

  [[nodiscard]] int get() const { return number_; }
  void reset(int number);

 private:
  int number_;
};

/// A new folder in `TMPDIR`, which is removed with all that it holds. Throws a UsageError if it cannot be made.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace torchvet
