#include "analyzers/check/check.h"

#include "analyzers/check/explorer.h"
#include "analyzers/rules/unchecked_code.h"

namespace torchvet {
namespace {

class FileCheck {
 public:
  FileCheck(Program& program, const SourceFile& file, Trace* trace) : program_(program), file_(file), trace_(trace) {}

  std::vector<Finding> run() && {
    for (const EntryPoint& entry : find_entry_points(program_, file_)) {
      // Training a Module has run its constructor.
      if (entry.function != nullptr && entry.function->name() == "__init__"_sym && trained_.contains(entry.type) &&
          !file_.outline().marks.may_capture(*entry.function))
        continue;
      Outcome outcome =
          Explorer(program_, file_, entry, idle_, trace_, [&](const Candidate& candidate, const Outcome& run) {
            return is_settled(candidate, entry,
                              entry.kind == EntryPoint::Kind::Function && !run.trained_module && !run.ran_backward);
          }).explore();
      if (entry.kind == EntryPoint::Kind::Script && outcome.ran_backward) trained_writes_ = outcome.writes;
      if (entry.kind == EntryPoint::Kind::Class && outcome.trained_module) trained_.insert(entry.type);
      seen_writes_.merge(outcome.writes);
      for (const ModuleUse& use : outcome.module_uses) called_on_named_[{use.type, use.position}] |= use.named;
      for (Candidate& candidate : outcome.candidates)
        candidate.finding.assumes_training = !outcome.ran_backward && !candidate.of_graph &&
                                             (entry.kind != EntryPoint::Kind::Script || candidate.forward != nullptr);
      std::ranges::move(outcome.candidates, std::back_inserter(candidates_));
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
  /// A write that was seen with its real arguments is not judged again on assumed ones.
  [[nodiscard]] bool is_settled(const Candidate& candidate, const EntryPoint& entry, bool on_its_own) const {
    const auto is_known = [&](const Candidate& known) {
      return known.rule == candidate.rule && known.node == candidate.node &&
             known.finding.severity >= candidate.finding.severity && known.forward == candidate.forward;
    };
    if (std::ranges::any_of(candidates_, is_known)) return true;
    if (candidate.of_graph) return !entry.is_root && seen_writes_.contains(candidate.cause);
    // The uses of a Module are gathered by the file that defines it.
    if (candidate.forward != nullptr) return !file_.outline().tree.holds(*candidate.forward);
    if (!candidate.rule->blames_caller) return false;
    return (on_its_own ? seen_writes_ : trained_writes_).contains(candidate.cause);
  }

  Program& program_;
  const SourceFile& file_;
  Trace* trace_;
  IdleFunctions idle_;
  std::vector<Candidate> candidates_;
  std::unordered_set<const Node*> trained_;
  std::unordered_set<const Node*> seen_writes_;
  std::unordered_set<const Node*> trained_writes_;
  std::map<std::pair<const Node*, std::size_t>, bool> called_on_named_;
};

}  // namespace

std::vector<Finding> check_file(Program& program, const SourceFile& file, Trace* trace) {
  if (file.language == Language::Cpp && !program.may_capture(file)) return {};
  return FileCheck(program, file, trace).run();
}

void merge_findings(std::vector<Finding>& findings) {
  const auto place = [](const Finding& finding) {
    return std::tie(finding.place.file->path, finding.place.range.begin);
  };
  const auto precedence = [](const Finding& finding) { return find_rule(finding.code)->precedence; };
  const auto strength = [&](const Finding& finding) {
    return std::tuple(precedence(finding), finding.code, finding.severity, !finding.assumes_training);
  };
  std::ranges::stable_sort(findings, [&](const Finding& a, const Finding& b) {
    return place(a) != place(b) ? place(a) < place(b) : strength(a) > strength(b);
  });
  const auto replaces = [&](const Finding& kept, const Finding& other) {
    return place(kept) == place(other) && (kept.code == other.code || precedence(kept) > precedence(other));
  };
  std::vector<Finding> merged;
  for (Finding& finding : findings) {
    if (merged.empty() || !replaces(merged.back(), finding)) merged.push_back(std::move(finding));
  }
  findings = std::move(merged);
}

}  // namespace torchvet
