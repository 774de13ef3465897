#include "server/workspace/writing.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <charconv>
#include <random>

#include "grammar/text.h"
#include "server/workspace/disk.h"
#include "server/workspace/process.h"

namespace torchvet {
namespace {

namespace fs = std::filesystem;

class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& step = "", int number = errno)
      : std::runtime_error(step + std::generic_category().message(number)), number(number) {}

  int number;
};

void copy_extended_attributes(const fs::path& from, int to) {
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t length = listxattr(from.c_str(), names.data(), names.size());
  if (length < 0 && errno != ENOTSUP) throw Failure("cannot list its extended attributes: ");
  names.resize(static_cast<std::size_t>(std::max<ssize_t>(length, 0)));
  // The folder gives a new file its default ACL, which the old one may not have.
  fremovexattr(to, "system.posix_acl_access");
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const std::string_view listed : split(names, '\0')) {
    const std::string name(listed);
    const ssize_t size = getxattr(from.c_str(), name.c_str(), value.data(), value.size());
    const bool is_copied =
        size >= 0 && fsetxattr(to, name.c_str(), value.data(), static_cast<std::size_t>(size), 0) == 0;
    // The system labels each new file itself, and may let nobody else.
    if (!is_copied && !name.starts_with("security."))
      throw Failure("cannot keep its extended attribute `" + name + "`: ");
  }
}

/// The next contents of a file, beside it. Where the file system allows, it has no name until it is complete, so that
/// even SIGKILL leaves nothing.
class Draft {
 public:
  explicit Draft(fs::path target) : target_(std::move(target)), is_new_(stat(target_.c_str(), &old_) != 0) {
    const mode_t mode = is_new_ ? 0666 : 0600;
    if (is_folder("/proc/self/fd"))
      file_.reset(open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    if (file_.get() >= 0) return;
    const fs::path name = unused_name();
    file_.reset(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    if (file_.get() < 0) throw Failure("cannot write beside it: ");
    name_ = name;
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    file_.reset(-1);
    if (!name_.empty()) unlink(name_.c_str());
  }

  void fill(std::string_view bytes) {
    if (!write_all(file_.get(), bytes)) throw Failure();
    if (!is_new_) {
      // Only root can keep the owner of someone else's file, but its group can be kept.
      if (fchown(file_.get(), old_.st_uid, old_.st_gid) != 0) std::ignore = fchown(file_.get(), geteuid(), old_.st_gid);
      copy_extended_attributes(target_, file_.get());
      if (fchmod(file_.get(), old_.st_mode) != 0) throw Failure();
    }
    if (fsync(file_.get()) != 0) throw Failure();
  }

  void publish() {
    if (name_.empty()) {
      if (is_new_ && link_as(target_)) return;
      // A link cannot take the place of a file, even of one that another process has just made. So it needs a name of
      // its own for a moment.
      const fs::path name = unused_name();
      if (!link_as(name)) throw Failure();
      name_ = name;
    }
    if (std::rename(name_.c_str(), target_.c_str()) != 0) throw Failure();
    name_.clear();
  }

 private:
  [[nodiscard]] bool link_as(const fs::path& name) const {
    const std::string self = "/proc/self/fd/" + std::to_string(file_.get());
    return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  [[nodiscard]] fs::path unused_name() const {
    return target_.parent_path() / (".torchvet-" + std::to_string(std::random_device()()));
  }

  HeldSignals held_;
  fs::path target_;
  struct stat old_{};
  bool is_new_;
  Descriptor file_;
  fs::path name_;  ///< Empty while it has none.
};

/// Renaming would get past this, and so would root.
bool is_read_only(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && ((status.st_mode & 0222U) == 0 || access(path.c_str(), W_OK) != 0);
}

/// Its number, if the path is that of something that we were given open, as `/dev/stdout` is.
std::optional<int> descriptor_at(const fs::path& real) {
  const std::string name = real.filename();
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return real.parent_path() == real_path("/proc/self/fd") ? std::optional(number) : std::nullopt;
}

/// Whether only the folder, or a mount, keeps the file from being replaced, and no other name would see it change.
bool may_write_in_place(const fs::path& real, const Failure& failure) {
  std::error_code ignored;
  const int cause = failure.number;
  return (cause == EACCES || cause == EPERM || cause == EROFS || cause == EBUSY) && is_file(real) &&
         fs::hard_link_count(real, ignored) == 1;
}

std::string write_in_place(const fs::path& real, std::string_view bytes, int flags) {
  const std::optional<int> given = descriptor_at(real);
  const Descriptor file(given ? dup(*given) : open(real.c_str(), O_WRONLY | O_CLOEXEC | flags));
  return file.get() >= 0 && write_all(file.get(), bytes) ? "" : Failure().what();
}

}  // namespace

bool is_stream(const fs::path& path) {
  const fs::path real = real_path(path);
  std::error_code ignored;
  return fs::is_other(real, ignored) || fs::is_symlink(real, ignored);
}

std::string replace_file(const fs::path& path, const std::string& expected, const std::string& bytes) try {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error) return error.message();
  if (is_read_only(real)) return "it is read-only";
  Draft draft(real);
  draft.fill(bytes);
  // It may have been fixed already, under another name.
  if (std::string current; !is_file(real) || read_bytes(real, std::max(expected.size(), bytes.size()), current) ||
                           (current != expected && current != bytes))
    return "it changed while it was being checked";
  draft.publish();
  return "";
} catch (const Failure& failure) {
  return failure.what();
}

std::string write_file(const fs::path& path, const std::string& bytes) {
  const fs::path real = real_path(path);
  if (is_stream(real)) return write_in_place(real, bytes, O_APPEND);
  std::error_code error;
  if (fs::create_directories(real.parent_path(), error); error) return error.message();
  try {
    Draft draft(real);
    draft.fill(bytes);
    draft.publish();
    return "";
  } catch (const Failure& failure) {
    return may_write_in_place(real, failure) ? write_in_place(real, bytes, O_TRUNC) : failure.what();
  }
}

std::string prepare_to_write(const fs::path& path) {
  const fs::path real = real_path(path);
  if (is_folder(path) || !real.has_filename()) return "it is a folder";
  std::error_code error;
  if (!fs::exists(path, error) && error == std::errc::too_many_symbolic_link_levels) return error.message();
  if (is_stream(real)) return "";
  if (is_read_only(real)) return "it is read-only";
  // Where a file can be made, so can a folder.
  fs::path first_to_make = real;
  while (first_to_make.has_relative_path() && !fs::exists(fs::symlink_status(first_to_make.parent_path(), error)))
    first_to_make = first_to_make.parent_path();
  try {
    const Draft trial(first_to_make);
    return "";
  } catch (const Failure& failure) {
    return may_write_in_place(real, failure) ? "" : failure.what();
  }
}

}  // namespace torchvet
