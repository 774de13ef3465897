// The recent writes to each storage. Nothing here keeps a tensor alive.
#pragma once

#include <memory>

#include "ops.h"
#include "places.h"
#include "regions.h"

namespace torchvet::observer {

/// Counts the writes of all threads.
using Time = std::uint64_t;
Time now();

struct Write {
  Time time = 0;
  const Place* place = nullptr;
  const Op* op = nullptr;
  const void* counter = nullptr;              ///< Tells which tensors share the written one's version.
  std::uint32_t version = 0;                  ///< Before the write.
  const c10::StorageImpl* storage = nullptr;  ///< Before the write.
  bool in_backward = false;
  std::shared_ptr<const Snapshot> before;  ///< Only for a sample of the writes.

  /// Whether autograd can see it on `tensor`.
  [[nodiscard]] bool moved_version_of(const at::Tensor& tensor) const;
};

/// With `may_hide`, autograd may not notice it, so that only the values can show whether it does harm.
void log_write(const at::Tensor& target, const Op& op, const Place& place, bool may_hide);
void log_resize(c10::StorageImpl* storage, const Place& place);
/// The writes to a tensor's storage, and the assignments to its `.data`, that came after `time`, in order.
std::vector<Write> writes_since(const at::Tensor& tensor, Time time);
/// Those that have moved its version, whichever storage they went to. It searches the whole log.
std::vector<Write> versions_since(const at::Tensor& tensor, Time time);

}  // namespace torchvet::observer
