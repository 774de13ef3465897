#include "analyzers/torch/lineage.h"

#include "analyzers/autograd/training.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/limits.h"
#include "analyzers/torch/module_tree.h"
#include "analyzers/torch/unknown_tensors.h"

namespace torchvet {
namespace {

using Form = GraphNode::Form;

Form form_of(const AppliedOp& op, OpRole role) {
  if (role == OpRole::Add) return Form::Sum;
  if (role == OpRole::Stack) return Form::Stack;
  if (op.node->edges.size() != 1 || op.first == nullptr) return Form::Other;
  if (role == OpRole::Reduce)
    return op.first->rank == 0 || op.node->edges.front()->form == Form::Stack ? Form::Weighted : Form::Other;
  const bool divides_by_it = last_name(op.name).starts_with("div") && !op.inputs.front().gradient.needed();
  return role == OpRole::Weigh && !divides_by_it ? Form::Weighted : Form::Other;
}

bool has_logits(const Tensor* tensor) {
  const Scores* scores = tensor != nullptr && tensor->storage->writes.empty() ? tensor->storage->scores : nullptr;
  return scores != nullptr && scores->kind == Scores::Kind::Logits;
}

/// The tensor, or what holds its place in the graph, or the first in a list that has a gradient to lose.
Tensor* with_gradient(Value value, int depth = 0) {
  value = value.settled();
  if (const auto* sequence = value.as<Sequence>(); sequence != nullptr && depth < Limits::kKeptDepth) {
    for (const Value element : sequence->items) {
      if (Tensor* found = with_gradient(element, depth + 1)) return found;
    }
  }
  Tensor* tensor = value.is<Unknown>() ? history_of(*value.as<Unknown>()) : value.as<Tensor>();
  return tensor != nullptr && Books::edge_to(*tensor) != nullptr ? tensor : nullptr;
}

}  // namespace

Cut* earlier_cut(Value value, int depth) {
  value = value.settled();
  if (const auto* sequence = value.as<Sequence>(); sequence != nullptr && depth < Limits::kKeptDepth) {
    for (const Value element : sequence->items) {
      if (Cut* found = earlier_cut(element, depth + 1)) return found;
    }
  }
  if (const auto* tensor = value.as<Tensor>()) return tensor->owner().gradient.cut;
  return value.is<Unknown>() ? value.as<Unknown>()->cut : nullptr;
}

Value AppliedOp::argument(Symbol parameter) const {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (op.slots[index].names.front() == parameter) return inputs[index].value.settled();
  }
  return layer != nullptr ? layer->attributes.get(parameter) : Value{};
}

Cut* Lineage::cut(Value source, Cut::Kind kind) {
  if (!books_.grad_mode) return nullptr;
  Tensor* tensor = with_gradient(source);
  return tensor != nullptr ? make(Cut{kind, in_.here(), Books::edge_to(*tensor), tensor->key}) : earlier_cut(source);
}

Tensor* Lineage::detached(Tensor& source, Tensor* alias) {
  alias->gradient.cut = cut(&source, Cut::Kind::Detach);
  if (source.owner().parameter) {
    const Site* site = in_.here();
    alias->snapshot =
        make(Snapshot{site, books_.now(), first_snapshots_.try_emplace(site->key, books_.now()).first->second});
  }
  return alias;
}

void Lineage::converted(Value source, Value result) {
  if (auto* unknown = result.as<Unknown>()) unknown->cut = cut(source, Cut::Kind::Number);
}

void Lineage::made(Tensor& tensor) {
  (tensor.storage->may_be == nullptr ? tensor.storage->copied_at : tensor.storage->maybe_copied_at) = in_.frame().at;
  if (books_.inference_mode && tensor.storage->may_be == nullptr && in_.state.lazy_globals == 0)
    tensor.storage->inference = in_.here();
}

void Lineage::applied(const AppliedOp& op) {
  const OpRole role = role_of(op.name);
  if (op.node != nullptr) note_terms(op, role);
  // One side of a distance is detached on purpose, even if the other has no gradient in this run.
  for (const OpInput& input : role == OpRole::OtherLoss ? op.inputs : std::span<const OpInput>{}) {
    if (input.gradient.cut != nullptr) input.gradient.cut->is_operand = true;
  }
  if (role == OpRole::Dropout || role == OpRole::BatchNorm) note_mode(op, role);
  else if (role != OpRole::Other) note_scores(op, role);
}

void Lineage::note_terms(const AppliedOp& op, OpRole role) {
  GraphNode& node = *op.node;
  node.form = form_of(op, role);
  node.is_scalar = op.result.rank == 0;
  const auto note = [&](Gradient gradient, int rank) {
    if (gradient.cut == nullptr || gradient.needed()) return;
    const bool is_term = node.form == Form::Sum ? rank <= 0 : node.form == Form::Stack && rank == 0;
    gradient.cut->is_operand |= !is_term;
    if (!is_term || gradient.is_wide_open) return;
    node.lost_term = gradient.cut;
    node.lost_term_at = in_.here();
  };
  for (const OpInput& input : op.inputs) {
    if (input.tensors.empty()) note(input.gradient, 0);
    for (const Tensor* tensor : input.tensors) note(tensor->owner().gradient, tensor->rank);
  }
  if (node.form == Form::Sum && books_.forward == nullptr) in_.events.emit(Summed{node, *in_.here()});
}

void Lineage::note_scores(const AppliedOp& op, OpRole role) {
  using enum Scores::Kind;
  const auto give = [&](Scores::Kind kind) {
    op.result.storage->scores =
        make(Scores{kind, op.name, in_.here(), op.layer != nullptr ? op.layer->made_at : nullptr});
  };
  const auto take = [&](std::optional<Scores::Kind> expected) {
    if (op.inputs.front().tensors.empty()) return;
    const Value reduction = op.argument("reduction"_sym).usually();
    in_.events.emit(ResultScored{op.name, expected, *op.first,
                                 reduction.missing() || reduction.text().value_or("none") != "none", *in_.here()});
  };
  if (role == OpRole::GivesLogits) give(Logits);
  else if (role == OpRole::Weigh && has_logits(op.first)) op.result.storage->scores = op.first->storage->scores;
  else if (role == OpRole::GivesProbabilities) give(Probabilities);
  else if (role == OpRole::GivesLogProbabilities) give(LogProbabilities);
  else if (role == OpRole::TakesLogits) take(Logits);
  else if (role == OpRole::TakesLogProbabilities) take(LogProbabilities);
  else if (role == OpRole::OtherLoss || (role == OpRole::Equal && !op.argument("other"_sym).is_constant())) take({});
}

void Lineage::note_mode(const AppliedOp& op, OpRole role) {
  const Value rate = op.argument("p"_sym);
  if (role == OpRole::Dropout && rate.number() == 0) return;
  if (role == OpRole::Dropout && (op.layer != nullptr || spelling(op.name).starts_with("torch.nn.")))
    in_.events.emit(DropoutApplied{op.name, op.layer, rate, op.layer != nullptr ? Value{} : op.argument("training"_sym),
                                   *in_.here()});
  // A Module that passes its own mode to the function is as good as a layer.
  Instance* layer = op.layer != nullptr || books_.forward == nullptr ? op.layer : books_.forward->module;
  if (layer == nullptr || !is_training(*layer) || (role == OpRole::Dropout && rate.usually().number() == 0)) return;
  const bool training = is_training(*layer).value_or(true);
  if (op.layer != nullptr || op.argument("training"_sym) == Value(training))
    in_.events.emit(
        ModalLayerUsed{layer, training, books_.grad_mode ? Books::edge_to(op.result) : nullptr, *in_.here()});
}

}  // namespace torchvet
