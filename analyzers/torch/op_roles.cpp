#include "analyzers/torch/op_roles.h"

#include <algorithm>
#include <array>

#include "grammar/flat_map.h"
#include "grammar/text.h"

namespace torchvet {
namespace {

struct Row {
  Words names;
  OpRole role;
};

/// By last name.
constexpr std::array kRoles{
    Row{"add add_ sub sub_", OpRole::Add},
    Row{"mul mul_ div div_ neg clone", OpRole::Weigh},
    Row{"mean sum", OpRole::Reduce},
    Row{"stack", OpRole::Stack},
    Row{"eq", OpRole::Equal},
    Row{"Linear LazyLinear Conv1d Conv2d Conv3d", OpRole::GivesLogits},
    Row{"softmax sigmoid Softmax Softmax2d Sigmoid", OpRole::GivesProbabilities},
    Row{"log_softmax LogSoftmax", OpRole::GivesLogProbabilities},
    Row{"cross_entropy binary_cross_entropy_with_logits CrossEntropyLoss BCEWithLogitsLoss", OpRole::TakesLogits},
    Row{"nll_loss kl_div ctc_loss NLLLoss NLLLoss2d KLDivLoss CTCLoss", OpRole::TakesLogProbabilities},
    Row{"mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy MSELoss L1Loss SmoothL1Loss HuberLoss BCELoss",
        OpRole::OtherLoss},
    Row{"dropout dropout1d dropout2d dropout3d Dropout Dropout1d Dropout2d Dropout3d", OpRole::Dropout},
    Row{"BatchNorm1d BatchNorm2d BatchNorm3d SyncBatchNorm", OpRole::BatchNorm},
};

}  // namespace

OpRole role_of(Symbol op) {
  thread_local FlatMap<Symbol, OpRole> known;
  const auto [entry, is_new] = known.try_emplace(op);
  if (is_new) {
    const auto* row = std::ranges::find_if(kRoles, [&](const Row& one) { return one.names.has(last_name(op)); });
    entry.value() = row == kRoles.end() ? OpRole::Other : row->role;
  }
  return entry->second;
}

}  // namespace torchvet
