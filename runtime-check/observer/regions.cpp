#include "regions.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>
#include <ATen/record_function.h>

#include <cmath>

#include "captures.h"
#include "ops.h"

namespace torchvet::observer {
namespace {

/// Of the norm. It lets through the rounding of a change that is made and then undone.
constexpr double kTolerance = 1e-5;
constexpr std::int64_t kElementsAtOnce = 1 << 18;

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
  // In double precision, so that rounding does not show, and in parts, so that the copy stays small.
  const at::Tensor rows = tensor.numel() == 1 ? tensor.flatten() : tensor.squeeze();
  at::Tensor sums = at::zeros({2}, tensor.options().dtype(at::kDouble));
  const std::vector<at::Tensor> parts = rows.chunk(1 + (rows.numel() / kElementsAtOnce));
  // Each position has a weight of its own, so that the same values in other places give another sum.
  const at::Tensor weights = at::arange(parts.front().numel(), sums.options()).sin_().add_(1.5);
  double weight_of_part = 1;
  for (const at::Tensor& part : parts) {
    const at::Tensor values = part.to(at::kDouble).flatten();
    sums[0].add_(values.dot(weights.narrow(0, 0, values.numel())), weight_of_part);
    sums[1].add_(values.dot(values));
    weight_of_part -= 0.5 / static_cast<double>(parts.size());
  }
  sums = sums.cpu();
  return Snapshot(tensor, sums[0].item<double>(), std::sqrt(sums[1].item<double>()));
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
