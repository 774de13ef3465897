#include "regions.h"

#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/zeros.h>
#include <ATen/record_function.h>

#include <cmath>

#include "captures.h"
#include "ops.h"

namespace torchvet::observer {
namespace {

/// Of the norm. It lets through the rounding of a change that is made and then undone.
constexpr double kTolerance = 1e-5;

/// Hides the observer's own ops from autograd, autocast, dispatch modes, tracers and profilers.
struct Unseen {
  c10::impl::ForceDispatchKeyGuard keys{c10::DispatchKeySet(c10::DispatchKey::BackendSelect),
                                        c10::default_excluded_set | c10::autograd_dispatch_keyset_with_ADInplaceOrView};
  at::DisableRecordFunctionGuard records;
};

}  // namespace

WeakStorage weak_storage(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->unsafe_storage().getWeakStorageImpl();
}

Bounds::Bounds(const at::Tensor& tensor) : storage(storage_of(tensor)) {
  std::int64_t last = 0;
  for (std::int64_t dim = 0; dim < tensor.dim(); ++dim) last += (tensor.size(dim) - 1) * tensor.stride(dim);
  begin = tensor.storage_offset() * tensor.element_size();
  end = tensor.numel() == 0 ? begin : begin + (last + 1) * tensor.element_size();
}

std::optional<Snapshot> Snapshot::of(const at::Tensor& tensor) {
  const bool is_number =
      c10::isIntegralType(tensor.scalar_type(), true) || (tensor.is_floating_point() && tensor.element_size() > 1);
  if (!may_wait_for(tensor.device())) return std::nullopt;
  // Sharded training frees a storage under its tensors.
  if (!is_number || Bounds(tensor).end > static_cast<std::int64_t>(storage_of(tensor)->nbytes())) return std::nullopt;
  const Unseen unseen;
  const at::Tensor values = tensor.is_floating_point() ? tensor : tensor.to(at::kFloat);
  const c10::ScalarType precision = values.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  return Snapshot(tensor, values.sum(precision).item<double>(),
                  at::linalg_vector_norm(values, 2, std::nullopt, false, precision).item<double>());
}

Snapshot::Snapshot(const at::Tensor& tensor, double sum, double norm)
    : bounds_(tensor),
      sizes_(tensor.sizes()),
      strides_(tensor.strides()),
      offset_(tensor.storage_offset()),
      dtype_(tensor.scalar_type()),
      sum_(sum),
      norm_(norm) {}

bool Snapshot::differs_from(const at::Tensor& tensor) const {
  const std::optional<Snapshot> now = of(tensor);
  if (!now) return false;
  if (!std::isfinite(norm_) || !std::isfinite(now->norm_)) return std::isfinite(norm_) != std::isfinite(now->norm_);
  return std::max(std::abs(now->sum_ - sum_), std::abs(now->norm_ - norm_)) > kTolerance * norm_;
}

bool Snapshot::has_changed_in(const at::Tensor& saved, bool partly) const {
  if (saved.scalar_type() != dtype_) return false;
  const Unseen unseen;
  const at::Tensor written = saved.as_strided(sizes_, strides_, offset_);
  const Bounds ours(written);
  const Bounds theirs(saved);
  if (!ours.meets(theirs) || !differs_from(written)) return false;
  // Strided tensors can interleave, so the elements that they share are counted.
  const at::Tensor marks = at::zeros({std::max(ours.end, theirs.end) / saved.element_size()}, at::kBool);
  marks.as_strided(saved.sizes(), saved.strides(), saved.storage_offset()).fill_(true);
  const at::Tensor shared = marks.as_strided(sizes_, strides_, offset_);
  return (partly ? shared.all() : shared.any()).item<bool>();
}

}  // namespace torchvet::observer
