#include "analyzers/check/gaps.h"

#include "analyzers/rules/wording.h"
#include "analyzers/torch/unknown_tensors.h"

namespace torchvet {
namespace {

/// What the code calls the callee, as in `self.backbone`. A package is named by its own path.
Symbol subject_of(const GapMet& gap) {
  const Site* site = gap.site != nullptr ? &user_site(*gap.site) : nullptr;
  if ((gap.kind != GapKind::Network && gap.kind != GapKind::Call) || site == nullptr || !site->node->is(Syntax::Call))
    return gap.name;
  const std::string_view text = site->node->uncalled().range.in(site->file->text);
  return is_short(text) ? intern(text) : gap.name;
}

/// The outermost loop around a backward within its function, or else that function, or else the backward itself.
const Node& training_loop_around(const Site& backward) {
  const Node* loop = nullptr;
  for (const Node* outer : enclosing(backward.file->outline().tree.root(), *backward.node)) {
    if (outer->is(Syntax::Function)) return loop != nullptr ? *loop : *outer;
    if (outer->is(Syntax::For) || outer->is(Syntax::While)) loop = outer;
  }
  return loop != nullptr ? *loop : *backward.node;
}

}  // namespace

GapCollector::GapCollector(Interpreter& in, const Node& entry) : in_(in), entry_(entry) {
  in.events.on<GapMet>([this](const GapMet& gap) { add(gap); });
  in.events.on<NativeCall>([this](const NativeCall& call) { called(call); });
}

void GapCollector::add(const GapMet& gap) {
  const SourceFile& home = in_.path().home;
  const Site* site = gap.site;
  while (site != nullptr && site->file != &home) site = site->caller;
  const Spot place{home.path, (site != nullptr ? *site->node : entry_).range.begin};
  // Once a budget is spent, whatever else is not followed has that cause.
  const auto is_same = [&](const Gap& known) { return known.place == place || known.kind == GapKind::Budget; };
  if (gaps_.size() >= Limits::kGaps && gap.kind != GapKind::Budget) return;
  if (gap.kind == GapKind::Budget ? std::ranges::count(gaps_, GapKind::Budget, &Gap::kind) == 0
                                  : std::ranges::none_of(gaps_, is_same))
    gaps_.push_back({gap.kind, place, subject_of(gap)});
}

void GapCollector::called(const NativeCall& call) {
  if (call.path != "Tensor.backward"_sym && call.path != "torch.autograd.backward"_sym) return;
  const auto* unknown = call.arguments[0].as<Unknown>();
  const Tensor* root = unknown != nullptr ? history_of(*unknown) : call.arguments[0].as<Tensor>();
  backward_had_no_graph |= root != nullptr && !root->requires_grad();
  const Site& site = user_site(*in_.here());
  if (site.file->role != SourceFile::Role::Project) return;
  const Spot place{site.file->path, training_loop_around(site).range.begin};
  if (std::ranges::count(backwards, place) == 0) backwards.push_back(place);
}

std::vector<Gap> GapCollector::take_gaps() {
  if (in_.budget.has_been_spent()) add({GapKind::Budget, nullptr});
  else if (in_.raised()) add({GapKind::Raise, in_.state.raised_at});
  return std::move(gaps_);
}

}  // namespace torchvet
