#include "functions.h"

#include <algorithm>
#include <set>

#include "log.h"
#include "shared.h"

namespace torchvet::observer {
namespace {

const Shared<std::set<std::string, std::less<>>> watched_functions;

}  // namespace

void watch_function(const std::string& name) { watched_functions->insert(name); }

bool is_watched_function(std::string_view name) { return watched_functions->contains(name); }

FunctionCall::FunctionCall(Arguments inputs, bool is_backward, const Place* caller)
    : is_backward_(is_backward), caller_(caller) {
  for_each_tensor(inputs, [&](const at::Tensor& input) {
    inputs_.push_back({weak_storage(input), Bounds(input)});
    is_recorded_ |= c10::GradMode::is_enabled() && input.requires_grad();
  });
}

void FunctionCall::wrote(const at::Tensor& target, const Op& op, const Place& place) {
  if (op.effect == Op::Effect::Shape || op.effect == Op::Effect::Reassigns) return;
  const Bounds bounds(target);
  const bool is_input = std::ranges::any_of(inputs_, [&](const Part& input) { return input.bounds.meets(bounds); });
  std::erase_if(writes_, [](const Part& write) { return write.storage.expired(); });
  const auto is_on_it = [&](const Part& write) { return write.bounds.storage == bounds.storage; };
  if (is_backward_ && is_input && std::ranges::none_of(writes_, is_on_it)) {
    report({.code = "TV305",
            .place = &place,
            .message = "backward overwrites an incoming gradient, which other parts of the graph may share",
            .label = "written by " + op.quoted()});
  }
  if (!is_backward_ && !is_input) return;
  // One entry for each place and storage is enough, so that a loop over elements stays cheap.
  const auto same = [&](const Part& write) { return write.place == &place && write.bounds.storage == bounds.storage; };
  if (std::ranges::none_of(writes_, same)) writes_.push_back({weak_storage(target), bounds, &op, &place});
}

void FunctionCall::marked_dirty(const at::Tensor& tensor) {
  std::erase_if(inputs_, [&](const Part& input) { return input.bounds.storage == storage_of(tensor); });
  std::erase_if(writes_, [&](const Part& write) { return write.bounds.storage == storage_of(tensor); });
}

void FunctionCall::check_inputs() const {
  std::set<const c10::StorageImpl*> reported;
  for (const Part& write : writes_) {
    if (!reported.insert(write.bounds.storage).second) continue;
    report({.code = "TV304",
            .place = write.place,
            .message = "forward overwrites an input without `mark_dirty`, so autograd does not know that it changed",
            .label = "written by " + write.op->quoted(),
            .notes = {{caller_, "the caller's tensor is passed here"}},
            .also = writers_of(write.bounds),
            .severity = "warning"},
           is_recorded_ ? "fault" : "support");
  }
}

void FunctionCall::check_saved(const at::Tensor& saved, const Place* saved_at) const {
  for (const Part& write : writes_) {
    if (!write.bounds.meets(Bounds(saved))) continue;
    report({.code = "TV303",
            .place = write.place,
            .message = "backward overwrites a saved tensor, so a second backward or `gradcheck` fails",
            .label = "written by " + write.op->quoted(),
            .notes = {{saved_at, "the Function that saves it is applied here"}},
            .also = writers_of(write.bounds),
            .severity = saved.requires_grad() ? "error" : "warning"});
    return;
  }
}

std::vector<const Place*> FunctionCall::writers_of(const Bounds& memory) const {
  std::vector<const Place*> places;
  for (const Part& write : writes_) {
    if (write.bounds.storage == memory.storage) places.push_back(write.place);
  }
  return places;
}

}  // namespace torchvet::observer
