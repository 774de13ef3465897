#include "analyzers/check/check.h"

#include "analyzers/check/doubts.h"
#include "analyzers/check/quiet_runs.h"
#include "analyzers/rules/unchecked_code.h"

namespace torchvet {
namespace {

class FileCheck {
 public:
  FileCheck(Program& program, const SourceFile& file, Trace* trace) : program_(program), file_(file), trace_(trace) {}

  std::vector<Finding> run(const ForEach& in_parallel, QuietRuns* quiet_runs) && {
    const std::vector<EntryPoint> entries = find_entry_points(program_, file_, all_triggers());
    auto rehearsals = in_parallel ? rehearse_all(entries, in_parallel, quiet_runs) : Rehearsals(entries.size());
    for (std::size_t index = 0; index < entries.size(); ++index) {
      const EntryPoint& entry = entries[index];
      // Training a Module has run its constructor.
      if (is_plain_constructor(entry) && trained_.contains(entry.type)) continue;
      Outcome outcome = explore(entry, rehearsals[index]);
      if (entry.kind == EntryPoint::Kind::Script && outcome.ran_backward) trained_writes_ = outcome.writes;
      if (entry.kind == EntryPoint::Kind::Class && outcome.trained_module) trained_.insert(entry.type);
      seen_writes_.merge(outcome.writes);
      for (const ModuleUse& use : outcome.module_uses) called_on_named_[{use.forward, use.position}] |= use.named;
      for (Candidate& candidate : outcome.candidates) {
        candidate.finding.assumes_training = !outcome.ran_backward && !candidate.of_graph &&
                                             (entry.kind != EntryPoint::Kind::Script || candidate.forward != nullptr);
        by_node_[candidate.node].push_back(candidates_.size());
        candidates_.push_back(std::move(candidate));
      }
    }
    std::vector<Finding> findings =
        file_.role == SourceFile::Role::Checked ? find_unchecked_code(file_) : std::vector<Finding>{};
    for (Candidate& candidate : candidates_) {
      // Nobody can miss a tensor that has no name.
      const auto use = called_on_named_.find({candidate.forward, candidate.position});
      if (use == called_on_named_.end() || use->second) findings.push_back(std::move(candidate.finding));
    }
    return findings;
  }

 private:
  /// An entry point explored ahead of its turn, as if the earlier ones had settled all that it came upon.
  struct Rehearsal {
    Outcome outcome;
    std::vector<std::pair<Candidate, bool>> passed_over;
  };
  using Rehearsals = std::vector<std::optional<Rehearsal>>;

  [[nodiscard]] bool is_plain_constructor(const EntryPoint& entry) const {
    return entry.function != nullptr && entry.function->name() == "__init__"_sym &&
           !file_.effects().may_capture(*entry.function);
  }

  static bool is_on_its_own(const EntryPoint& entry, const Outcome& run) {
    return entry.kind == EntryPoint::Kind::Function && !run.trained_module && !run.ran_backward;
  }

  [[nodiscard]] std::optional<Rehearsal> rehearse(const EntryPoint& entry) const {
    if (is_plain_constructor(entry)) return std::nullopt;
    Rehearsal rehearsal;
    rehearsal.outcome =
        explore_with_doubts(program_, file_, entry, nullptr, [&](const Candidate& candidate, const Outcome& run) {
          rehearsal.passed_over.emplace_back(candidate, is_on_its_own(entry, run));
          return true;
        });
    return rehearsal;
  }

  Rehearsals rehearse_all(const std::vector<EntryPoint>& entries, const ForEach& in_parallel,
                          QuietRuns* quiet_runs) const {
    Rehearsals rehearsals(entries.size());
    std::vector<std::size_t> left;
    // The largest models tend to come last.
    for (std::size_t index = entries.size(); index-- > 0;) {
      const Outcome* known = quiet_runs != nullptr ? quiet_runs->find(entries[index]) : nullptr;
      if (known != nullptr) rehearsals[index] = Rehearsal{*known};
      else left.push_back(index);
    }
    in_parallel(left.size(), [&](std::size_t at) { rehearsals[left[at]] = rehearse(entries[left[at]]); });
    for (const std::size_t index : left) {
      if (quiet_runs != nullptr && rehearsals[index] && rehearsals[index]->passed_over.empty())
        quiet_runs->add(entries[index], rehearsals[index]->outcome);
    }
    return rehearsals;
  }

  Outcome explore(const EntryPoint& entry, std::optional<Rehearsal>& rehearsal) const {
    const auto was_right = [&](const auto& passed) { return is_settled(passed.first, entry, passed.second); };
    if (rehearsal && std::ranges::all_of(rehearsal->passed_over, was_right)) return std::move(rehearsal->outcome);
    return explore_with_doubts(program_, file_, entry, trace_, [&](const Candidate& candidate, const Outcome& run) {
      return is_settled(candidate, entry, is_on_its_own(entry, run));
    });
  }

  /// A write that was seen with its real arguments is not judged again on assumed ones.
  [[nodiscard]] bool is_settled(const Candidate& candidate, const EntryPoint& entry, bool on_its_own) const {
    const auto is_known = [&](std::size_t index) {
      const Candidate& known = candidates_[index];
      return known.rule == candidate.rule && known.finding.severity >= candidate.finding.severity &&
             known.forward == candidate.forward;
    };
    const auto same_node = by_node_.find(candidate.node);
    if (same_node != by_node_.end() && std::ranges::any_of(same_node->second, is_known)) return true;
    if (candidate.of_graph) return !entry.is_root && seen_writes_.contains(candidate.cause);
    // The uses of a Module are gathered by the file that defines it.
    if (candidate.forward != nullptr) return !file_.outline().tree.holds(*candidate.forward);
    if (!candidate.rule->blames_caller) return false;
    return (on_its_own ? seen_writes_ : trained_writes_).contains(candidate.cause);
  }

  Program& program_;
  const SourceFile& file_;
  Trace* trace_;
  std::vector<Candidate> candidates_;
  FlatMap<const Node*, std::vector<std::size_t>> by_node_;  ///< Indices into the candidates.
  std::unordered_set<const Node*> trained_;
  std::unordered_set<const Node*> seen_writes_;
  std::unordered_set<const Node*> trained_writes_;
  std::map<std::pair<const Node*, std::size_t>, bool> called_on_named_;
};

}  // namespace

std::vector<Finding> check_file(Program& program, const SourceFile& file, Trace* trace, const ForEach& in_parallel,
                                QuietRuns* quiet_runs) {
  if (file.language == Language::Cpp && !program.may_capture(file)) return {};
  return FileCheck(program, file, trace).run(trace == nullptr ? in_parallel : nullptr, quiet_runs);
}

void merge_findings(std::vector<Finding>& findings) {
  const auto place = [](const Finding& finding) {
    return std::tie(finding.place.file->path, finding.place.range.begin);
  };
  const auto precedence = [](const Finding& finding) { return find_rule(finding.code)->precedence; };
  const auto strength = [&](const Finding& finding) {
    return std::tuple(!finding.is_note(), precedence(finding), finding.code, finding.severity,
                      !finding.assumes_training);
  };
  std::ranges::stable_sort(findings, [&](const Finding& a, const Finding& b) {
    return place(a) != place(b) ? place(a) < place(b) : strength(a) > strength(b);
  });
  const auto replaces = [&](const Finding& kept, const Finding& other) {
    return place(kept) == place(other) &&
           (kept.code == other.code || (other.is_note() && !kept.is_note()) || precedence(kept) > precedence(other));
  };
  std::vector<Finding> merged;
  for (Finding& finding : findings) {
    if (merged.empty() || !replaces(merged.back(), finding)) merged.push_back(std::move(finding));
  }
  findings = std::move(merged);
}

}  // namespace torchvet
