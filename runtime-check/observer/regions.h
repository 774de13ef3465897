// The elements of a storage that a tensor covers, and their values.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

namespace torchvet::observer {

using WeakStorage = c10::weak_intrusive_ptr<c10::StorageImpl>;

/// It keeps the storage's address from being used again, but not its memory from being freed.
WeakStorage weak_storage(const at::Tensor& tensor);

/// From a tensor's first byte to its last.
struct Bounds {
  explicit Bounds(const at::Tensor& tensor);
  [[nodiscard]] bool meets(const Bounds& other) const {
    return storage == other.storage && begin < other.end && other.begin < end;
  }

  const c10::StorageImpl* storage;
  std::int64_t begin;
  std::int64_t end;
};

/// A summary of a tensor's values, by which to tell later whether they have changed.
class Snapshot {
 public:
  /// Nothing if the tensor cannot be read now. On a GPU it waits for the device.
  static std::optional<Snapshot> of(const at::Tensor& tensor);

  /// Whether `saved`, in the same storage, has other values now. With `partly`, only some elements were written.
  [[nodiscard]] bool has_changed_in(const at::Tensor& saved, bool partly) const;
  /// Whether a tensor that has been given another storage has other values.
  [[nodiscard]] bool differs_from(const at::Tensor& tensor) const;
  [[nodiscard]] bool meets(const Snapshot& other) const { return bounds_.meets(other.bounds_); }

 private:
  Snapshot(const at::Tensor& tensor, double sum, double norm);

  Bounds bounds_;
  c10::DimVector sizes_;
  c10::DimVector strides_;
  std::int64_t offset_;
  c10::ScalarType dtype_;
  double sum_;
  double norm_;
};

}  // namespace torchvet::observer
