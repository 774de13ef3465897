#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace torchvet {

/// Named entries, which may be lost at any time. Any thread may call.
class Entries {
 public:
  Entries() = default;
  Entries(const Entries&) = delete;
  Entries& operator=(const Entries&) = delete;
  virtual ~Entries() = default;

  [[nodiscard]] virtual std::optional<std::string> read(std::string_view name) const = 0;
  virtual void write(std::string_view name, std::string_view bytes) = 0;
};

/// For the language server, which leaves nothing on disk.
class MemoryEntries final : public Entries {
 public:
  [[nodiscard]] std::optional<std::string> read(std::string_view name) const override;
  void write(std::string_view name, std::string_view bytes) override;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::string, std::less<>> entries_;
};

/// Entries on disk. Each bears a seal of its bytes and of this executable, so one that is torn, damaged or from
/// another build is simply not there. Whatever goes wrong only costs time.
class CacheFolder final : public Entries {
 public:
  explicit CacheFolder(const std::filesystem::path& folder);

  [[nodiscard]] std::optional<std::string> read(std::string_view name) const override;
  void write(std::string_view name, std::string_view bytes) override;

 private:
  std::string folder_;
  bool is_usable_;
  std::once_flag made_;
};

/// `TORCHVET_CACHE_DIR`, else `.torchvet_cache` in the project that holds the working folder.
std::filesystem::path default_cache_folder();

}  // namespace torchvet
