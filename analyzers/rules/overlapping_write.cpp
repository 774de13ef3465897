#include "analyzers/fixes/writes.h"
#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

bool is_dense(const Tensor& tensor) { return tensor.layout != Layout::Strided; }

/// Whether one is `x[k:]` and the other `x[:-k]`.
bool are_shifted(const Tensor& later, const Tensor& earlier) {
  const auto* from = later.region.index.as<Slice>();
  const auto* until = earlier.region.index.as<Slice>();
  if (from == nullptr || until == nullptr || later.region.within != earlier.region.within) return false;
  return from->lower.integer() > 0 && from->upper.is_none() && until->lower.is_none() &&
         until->upper.integer().value_or(0) < 0;
}

/// Whether one is `x[i]` or `x[a:b]`, and the other `x`.
bool is_part_of(const Tensor& part, const Tensor& whole) {
  const auto* rows = part.region.index.as<Slice>();
  const bool narrower =
      part.region.index.integer() || (rows != nullptr && (rows->lower.integer() > 0 || rows->upper.integer()));
  return narrower && part.region.within == whole.region.key;
}

/// PyTorch looks for an overlap only between tensors without gaps. An assignment first `broadcasts` its source.
bool surely_overlap(const Write& write) {
  const Tensor& target = *write.target;
  const Tensor& source = *write.distinct;
  const bool broadcasts = write.op == Symbol::Empty;
  if (target.storage != source.storage || !is_dense(target) || !is_dense(source)) return false;
  if (target.region.key == source.region.key)
    return write.scatters || target.layout != source.layout ||
           (!broadcasts && (target.has_unit_dimension != source.has_unit_dimension ||
                            (target.rank > 0 && source.rank > 0 && target.rank != source.rank)));
  return is_part_of(source, target) || is_part_of(target, source) || are_shifted(target, source) ||
         are_shifted(source, target);
}

void wrote(const Write& write, Reports& reports) {
  // Even a write that an expanded tensor allows makes backward copy into it.
  if (write.target->expanded != 0 && (write.needs_dense || changes_history(write))) {
    reports.push_back({
        .site = write.site,
        .message = target_name(write) +
                   " is written in place, but it is expanded, so several of its elements share one memory location",
        .label = "raises \"more than one element of the written-to tensor refers to a single memory location\"",
        .notes = {{write.target->origin, "expanded here"}},
        .help = "add `.clone()` after the `expand`",
        .fix = [&write] { return clone_after_expanding(write); },
    });
  } else if (write.distinct != nullptr && surely_overlap(write)) {
    reports.push_back({
        .site = write.site,
        .message = target_name(write) + " is written in place from a source that overlaps it",
        .label =
            "raises \"some elements of the input tensor and the written-to tensor refer to a single memory location\"",
        .help = "add `.clone()` to the source",
        .fix = [&write] { return clone_source(write); },
    });
  }
}

}  // namespace

const Rule kOverlappingWrite{
    .code = "TV104", .name = "overlapping-write", .precedence = 4, .blames_caller = true, .wrote = wrote};

}  // namespace torchvet
