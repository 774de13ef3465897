#include "analyzers/rules/registry.h"
#include "analyzers/rules/wording.h"

namespace torchvet {
namespace {

using Kind = Scores::Kind;

void scored(const ResultScored& event, Checker& checker) {
  const Storage& storage = *event.input.storage;
  const Scores* scores = storage.scores;
  if (scores == nullptr || !storage.writes.empty() || !event.expected || scores->kind == Kind::LogProbabilities ||
      scores->kind == event.expected)
    return;
  const bool takes_logits = event.expected == Kind::Logits;
  // Without a reduction, `nll_loss` is a way to pick one element of each row.
  if (!takes_logits && !event.is_reduced) return;
  const bool is_logits = scores->kind == Kind::Logits;
  const std::string made = quoted(scores->op) + (is_logits ? " gives logits" : " gives probabilities");
  checker.report({
      .site = &event.site,
      .message = quoted(event.op) + " takes " + (takes_logits ? "logits" : "log-probabilities") + ", but it is given " +
                 (is_logits ? "logits" : "probabilities"),
      .label = takes_logits ? "it applies an activation of its own, so the gradients all but vanish"
                            : "it takes no logarithm itself, so the loss is wrong",
      .notes = {{scores->layer != nullptr ? scores->layer : scores->site, made}},
      .help = takes_logits ? "give it the scores from before " + quoted(scores->op)
                           : "give it the `log_softmax` of the logits",
  });
}

}  // namespace

const Rule kDoubleActivation{
    .code = "TV604",
    .name = "double-activation",
    .triggers = Effect::Suspect,
    .is_about_training = true,
    .subscribe = handlers<scored>,
};

}  // namespace torchvet
