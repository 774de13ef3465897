#pragma once

#include <unordered_map>

#include "analyzers/check/file_report.h"
#include "analyzers/interpreter/path.h"
#include "analyzers/rules/rule.h"

namespace torchvet {

/// What a rule reported in one run. It becomes a finding unless it rests on too much guessing.
struct Candidate {
  const Rule* rule = nullptr;
  const Node* node = nullptr;   ///< Where it is reported.
  const Node* cause = nullptr;  ///< Where the write is, which may be further in.
  const SourceFile* cause_file = nullptr;
  Finding finding;
  const Node* forward = nullptr;
  std::size_t position = 0;
  bool of_graph = false;  ///< Then `cause` is the capture or the replay.
  bool may_have_fix = false;
  std::size_t guesses_before = 0;         ///< It cannot rest on a later guess of its run.
  bool fix_presumes_fault = false;        ///< As in `Proposal`.
  bool needs_gradient = false;            ///< It is no fault unless the code is trained.
  bool with_grad = false;                 ///< Grad mode was on at the write.
  bool on_its_own = false;                ///< Its run called a function with made-up arguments, and trained no Module.
  Usage usage = Usage::MayTrain;          ///< Of that function.
  const Node* call = nullptr;             ///< If it is in another file than the entry point, the call that leads there.
  std::vector<std::string_view> sources;  ///< As in `Claim`.
};

/// The places that wrote to a tensor, captured or replayed, and for each, whether it ever did so with grad mode on.
using Writes = std::unordered_map<const Node*, bool>;

inline void add_writes(Writes& all, const Writes& more) {
  for (const auto& [node, with_grad] : more) all[node] |= with_grad;
}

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
  Writes writes;
  std::vector<Sighting> sightings;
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
  void note_passed(const Site& site, bool with_grad);

  const Path& path_;
  Assumptions& assumptions_;
  FlatSet<Key> sighted_;
  std::vector<Candidate> candidates_;
  std::vector<std::function<Proposal(const Journal&)>> fixes_;  ///< One for each candidate.
};

}  // namespace torchvet
