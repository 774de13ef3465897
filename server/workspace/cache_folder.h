#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

namespace torchvet {

/// Named entries on disk. Each bears a seal of its bytes and of this executable, so one that is torn, damaged or from
/// another build is simply not there. Whatever goes wrong only costs time. Any thread may call.
class CacheFolder {
 public:
  explicit CacheFolder(const std::filesystem::path& folder);

  [[nodiscard]] std::optional<std::string> read(std::string_view name) const;
  void write(std::string_view name, std::string_view bytes);

 private:
  std::string folder_;
  bool is_usable_;
  std::once_flag made_;
};

/// `TORCHVET_CACHE_DIR`, else `.torchvet_cache` in the project that holds the working folder.
std::filesystem::path default_cache_folder();

}  // namespace torchvet
