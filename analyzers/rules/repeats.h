#pragma once

#include "analyzers/rules/rule.h"

namespace torchvet {

/// Tells a change that every `forward` makes from one that only the first does, such as a lazy initialisation.
class Repeats {
 public:
  /// Notes that `call` changes `subject` at `site`. Returns true once, when a later call has done the same.
  bool is_repeated(const Site& site, const void* subject, const ForwardCall& call) {
    const ForwardCall* outermost = &call;
    while (outermost->outer != nullptr) outermost = outermost->outer;
    const auto [position, is_new] = positions_.try_emplace({site.node, subject}, changes_.size());
    if (is_new) changes_.push_back({call.began, outermost});
    Change& first = changes_[position->second];
    return first.call != call.began && !std::exchange(first.is_repeated, true);
  }

  /// Has each Module that made a change only once called again, to see whether it always does.
  void try_again(Checker& checker) const {
    for (const Change& change : changes_) {
      if (!change.is_repeated) checker.call_again(*change.outermost, Checker::Mode::AsBefore);
    }
  }

 private:
  struct Change {
    Time call = 0;
    const ForwardCall* outermost = nullptr;
    bool is_repeated = false;
  };

  Map<std::pair<const Node*, const void*>, std::size_t> positions_;
  Vector<Change> changes_;
};

}  // namespace torchvet
