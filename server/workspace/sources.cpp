#include "server/workspace/sources.h"

#include "grammar/config.h"
#include "grammar/notebook.h"

namespace torchvet {
namespace {

Decoded failure(std::string message) { return {"", Problem{{}, std::move(message)}}; }

}  // namespace

Decoded decode(const std::string& path, std::string bytes) {
  if (is_config(path)) return decode_config(bytes);
  if (const std::size_t limit = size_limit(path); bytes.size() > limit)
    return failure("the file is larger than the limit of " + std::to_string(limit >> 20U) + " MiB");
  if (is_notebook(path)) return decode_notebook(bytes);
  return language_of(path) == Language::Cpp ? decode_cpp(std::move(bytes)) : decode_python(std::move(bytes));
}

Stamp Sources::current_stamp(const std::string& path) const {
  const auto buffer = buffers_.find(path);
  return buffer != buffers_.end() ? buffer->second.stamp : stamp_of(path);
}

std::error_code Sources::read(const std::string& path, std::string& bytes) const {
  const auto buffer = buffers_.find(path);
  if (buffer == buffers_.end()) return read_bytes(path, bytes);
  bytes = buffer->second.bytes;
  return {};
}

std::shared_ptr<const SourceFile> Sources::load(const std::string& path, SourceFile::Role role,
                                                SourceFile::Recall recall) {
  // Taken first, so that a change during the read is noticed the next time.
  const Stamp stamp = current_stamp(path);
  std::unique_lock lock(mutex_);
  Loaded& loaded = loaded_[{path, role}];
  if (auto known = loaded.file.lock(); known && loaded.stamp == stamp) return known;
  lock.unlock();

  std::string bytes;
  // A namespace package has no `__init__.py`, and is an empty module.
  const bool is_absent = role == SourceFile::Role::Dependency && !has_buffer(path) && !is_file(path);
  const std::error_code error = is_absent ? std::error_code() : read(path, bytes);
  const auto file = std::make_shared<const SourceFile>(
      path, error ? failure("cannot be read: " + error.message()) : decode(path, std::move(bytes)), role,
      std::move(recall));
  lock.lock();
  loaded = {file, stamp};
  return file;
}

bool Sources::is_current(const SourceFile& file) const {
  const std::scoped_lock lock(mutex_);
  const Loaded& loaded = loaded_.at({file.path, file.role});
  return loaded.file.lock().get() == &file && loaded.stamp == current_stamp(file.path);
}

Stamp Sources::stamp_when_read(const SourceFile& file) const {
  const std::scoped_lock lock(mutex_);
  const Loaded& loaded = loaded_.at({file.path, file.role});
  return loaded.file.lock().get() == &file ? loaded.stamp : Stamp{};
}

void Sources::set_buffer(const std::string& path, std::string bytes) {
  buffers_[path] = {std::move(bytes), {.size = -(++revision_)}};
}

void Sources::drop_buffer(const std::string& path) { buffers_.erase(path); }

}  // namespace torchvet
