#pragma once

#include "analyzers/autograd/books.h"
#include "analyzers/torch/op_roles.h"
#include "analyzers/torch/op_table.h"

namespace torchvet {

/// What an op is given for one of its slots.
struct OpInput {
  Value value;
  Vector<Tensor*> tensors;
  Gradient gradient;
};

struct AppliedOp {
  const Op& op;
  Symbol name;
  Instance* layer;
  std::span<const OpInput> inputs;
  const Tensor* first;  ///< Among the inputs.
  Tensor& result;       ///< The first, if there are several.
  GraphNode* node;

  /// What it was given under that name, or what its layer was. Missing if nothing was.
  [[nodiscard]] Value argument(Symbol parameter) const;
};

/// The cut that a tensor, a number or an element of a list has already been through, or null.
Cut* earlier_cut(Value value, int depth = 0);

/// Records where values come from: the cuts of gradients, the terms of losses, scores, copies and snapshots.
class Lineage {
 public:
  Lineage(Interpreter& in, Books& books) : in_(in), books_(books) {}

  void applied(const AppliedOp& op);
  /// Call it for a tensor with memory of its own, which the running expression has just made.
  void made(Tensor& tensor);
  /// The cut by which a value made from `source` has no gradient: an earlier one, or else a new one here. Null if the
  /// source never had a gradient to lose.
  Cut* cut(Value source, Cut::Kind kind);
  /// Call it for an alias of `source` that has no history.
  Tensor* detached(Tensor& source, Tensor* alias);
  /// Call it for a Python number or an array that has the values of `source`.
  void converted(Value source, Value result);

 private:
  void note_terms(const AppliedOp& op, OpRole role);
  void note_scores(const AppliedOp& op, OpRole role);
  void note_mode(const AppliedOp& op, OpRole role);

  Interpreter& in_;
  Books& books_;
  Map<Key, Time> first_snapshots_;  ///< By site.
};

}  // namespace torchvet
