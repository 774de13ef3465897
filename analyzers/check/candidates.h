#pragma once

#include <unordered_set>

#include "analyzers/interpreter/path.h"
#include "analyzers/rules/rule.h"

namespace torchvet {

/// What a rule reported in one run. It becomes a finding unless it rests on too much guessing.
struct Candidate {
  const Rule* rule = nullptr;
  const Node* node = nullptr;   ///< Where it is reported.
  const Node* cause = nullptr;  ///< Where the write is, which may be further in.
  Finding finding;
  const Node* forward = nullptr;
  std::size_t position = 0;
  bool of_graph = false;  ///< Then `cause` is the capture or the replay.
  bool may_have_fix = false;
  std::size_t guesses_before = 0;   ///< It cannot rest on a later guess of its run.
  bool fix_presumes_fault = false;  ///< As in `Proposal`.
};

/// Whether one of them is of the same rule and place, and at least as severe.
bool has_same(const std::vector<Candidate>& candidates, const Candidate& sought);

/// Hands each event to the rules, and turns their reports into candidates that outlive the run.
class CandidateCollector final : public Events {
 public:
  CandidateCollector(const Path& path, Assumptions& assumptions) : path_(path), assumptions_(assumptions) {}

  void wrote(const Write& write) override;
  void found_stale(const Saved& saved, const Write& write, const Backward& backward) override;
  void found_freed(const GraphNode& node, const Carried& carried, const Backward& backward) override;
  void used_outdated_view(const Tensor& view, const Write& write, const Site& use) override;
  void changed_parameter_again(const Write& write) override;
  void replaced_parameter_again(const Site& site, Symbol name) override;
  void applied(const Application& application) override;
  void passed(const Site& site) override;
  void met_obstacle(const Obstacle& obstacle) override;
  void replayed_old_input(const ReboundInput& input) override;
  void froze(const FrozenValue& value) override;
  void read_overwritten_output(const Kept& kept, const Site& use) override;

  /// Call it once the run is over, and while its arena lives. They have fixes only if there is a journal.
  std::vector<Candidate> take_candidates();

  Journal* journal = nullptr;
  std::unordered_set<const Node*> writes;  ///< The places that wrote to a tensor, captured or replayed.
  bool used_graph = false;
  bool wrote_with_grad = false;  ///< In the project, with grad mode on.
  bool wrote_at_home = false;
  std::size_t guesses_before_write = 0;
  /// While a Module is called again only to see whether it repeats a change, nothing else counts.
  bool only_repeats = false;

 private:
  template <class Handler, class... Arguments>
  void dispatch(Handler Rule::* handler, const Arguments&... arguments);
  void add(const Rule& rule, Report& report);

  const Path& path_;
  Assumptions& assumptions_;
  std::vector<Candidate> candidates_;
  std::vector<std::function<Proposal(const Journal&)>> fixes_;  ///< One for each candidate.
};

}  // namespace torchvet
