#include "server/verify/verdicts.h"

#include <algorithm>

#include "analyzers/rules/rule.h"

namespace torchvet {
namespace {

struct ObservedRule {
  std::string_view code;
  std::string_view help;
};

constexpr std::string_view kOutOfPlace = "compute a new tensor instead, or write to a `.clone()`";
constexpr std::string_view kSave = "pass it to `save_for_backward`, and read it from `saved_tensors` in backward";

/// The rules that a run can show, with the help for a fault that the code does not.
constexpr std::array kObservedRules{
    ObservedRule{"TV101", "compute a new tensor instead, write to a `.clone()`, or write after backward"},
    ObservedRule{"TV102", "write under `torch.no_grad()`, or compute a new tensor instead"},
    ObservedRule{"TV103", kOutOfPlace},
    ObservedRule{"TV104", "add `.clone()` after the `expand`, or to the source"},
    ObservedRule{"TV106", "`.detach()` what is carried over, or give the earlier backward `retain_graph=True`"},
    ObservedRule{"TV201", "compute a local tensor and use that, or make the change after `optimizer.step()`"},
    ObservedRule{"TV202", "compute a new tensor instead, write to a `.clone()`, or write after backward"},
    ObservedRule{"TV301", kSave},
    ObservedRule{"TV302", kSave},
    ObservedRule{"TV303", "`.clone()` it after unpacking `saved_tensors`"},
    ObservedRule{"TV304", "write to a `.clone()` of the input, or return the input and pass it to `mark_dirty`"},
    ObservedRule{"TV305", kOutOfPlace},
    ObservedRule{"TV401", "keep the shape fixed, as with `torch.where`; `torchvet rule TV401` gives the forms"},
    ObservedRule{"TV402", "move it out of the capture, or keep the value in a tensor on the GPU"},
    ObservedRule{"TV403", "copy into the old tensor with `copy_`, and keep it alive as long as the graph"},
    ObservedRule{"TV404", "keep what changes between calls in a tensor on the GPU, and update that in place"},
    ObservedRule{"TV405", "keep a `.clone()` of the output"},
};

const ObservedRule* observed_rule(std::string_view code) {
  const auto* rule = std::ranges::find(kObservedRules, code, &ObservedRule::code);
  return rule == kObservedRules.end() ? nullptr : rule;
}

/// A call that breaks a capture may do so in both ways, and a run stops at the first. `print(x)` reads values on the
/// host, but selects the finite ones before it does.
constexpr Words kObstacles = "TV401 TV402";

class Judge {
 public:
  Judge(const Observations& observations, Lines& lines, const Workspace& workspace)
      : seen_(observations), lines_(lines), workspace_(workspace) {}

  std::vector<Finding> run(std::vector<Finding> findings) {
    std::vector<Fault> faults = seen_.faults;
    // Of those at one place, the first is kept.
    std::ranges::stable_sort(faults, std::greater{}, [](const Fault& fault) {
      return std::tuple(fault.verdict == Verdict::Confirmed, find_rule(fault.code)->precedence, fault.severity);
    });
    std::vector<Finding> added;
    for (const Fault& fault : faults) {
      if (!attach(fault, findings)) add(fault, findings, added);
    }
    for (Finding& finding : findings) {
      if (!finding.verdict) judge_unseen(finding);
    }
    // A note is only worth showing once the run has proved it right.
    std::erase_if(findings,
                  [](const Finding& finding) { return finding.is_note() && finding.verdict != Verdict::Confirmed; });
    for (Finding& finding : findings) {
      if (finding.verdict == Verdict::Confirmed) finding.assumptions.clear();
      finding.severity = std::max(finding.severity, Severity::Warning);
    }
    std::ranges::move(added, std::back_inserter(findings));
    for (Finding& finding : findings) note_lost_graphs(finding);
    std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
      return std::tie(finding.place.file->path, finding.place.range.begin);
    });
    return findings;
  }

 private:
  bool is_at(const Fault& fault, const Label& label) {
    return lines_.is_at(fault.at, label) ||
           std::ranges::any_of(fault.also, [&](const Stack& stack) { return lines_.is_at(stack, label); });
  }

  /// Some findings stand at a statement that runs no op, so that the run sees another step of the same story.
  bool is_part_of(const Fault& fault, const Finding& finding) {
    if (is_one_of(finding.code, "TV301 TV302")) {
      const bool fills_container = !mentions(finding.place.range.in(finding.place.file->text), {"."});
      return fills_container && lines_.is_in_function_of(fault.at, finding.place);
    }
    if (!is_one_of(finding.code, "TV403 TV405") && !(finding.code == "TV106" && finding.assumes_training)) return false;
    const Stack& step = fault.notes.empty() ? fault.at : fault.notes.front().at;
    return std::ranges::any_of(finding.related, [&](const Label& label) { return lines_.is_at(step, label); }) ||
           (finding.code == "TV106" && lines_.is_in_function_of(step, finding.place));
  }

  void describe(const Fault& fault, Finding& finding) {
    finding.verdict = fault.verdict;
    if (finding.is_note() && fault.verdict == Verdict::Confirmed) finding.severity = fault.severity;
    finding.evidence = fault.label.empty() ? fault.message : fault.label;
    if (fault.verdict == Verdict::NotChecked) finding.evidence = "an eager run suggests it";
    if (fault.verdict == Verdict::NotReproduced) finding.evidence = "the capture succeeded";
    for (const auto& [stack, message] : fault.notes) {
      const StackFrame* frame = lines_.blamed(stack);
      const auto is_known = [&](const Label& label) { return lines_.is_at(stack, label); };
      if (frame != nullptr && frame->line != 0 && std::ranges::none_of(finding.related, is_known))
        finding.related.push_back(lines_.label(*frame, message));
    }
  }

  /// Gives the fault's verdict to the static findings that foretold it best. Returns whether there are any.
  bool attach(const Fault& fault, std::vector<Finding>& findings) {
    const auto attach_to = [&](const auto& fits) {
      bool found = false;
      for (Finding& finding : findings) {
        if (!fits(finding)) continue;
        found = true;
        if (!finding.verdict) describe(fault, finding);
      }
      return found;
    };
    const auto is_same = [&](const Finding& finding) {
      return finding.code == fault.code && is_at(fault, finding.place);
    };
    const auto is_other_step = [&](const Finding& finding) {
      return finding.code == fault.code && is_part_of(fault, finding);
    };
    const auto is_other_obstacle = [&](const Finding& finding) {
      return is_one_of(fault.code, kObstacles) && is_one_of(finding.code, kObstacles) && is_at(fault, finding.place);
    };
    return attach_to(is_same) || attach_to(is_other_step) || attach_to(is_other_obstacle);
  }

  [[nodiscard]] bool is_wanted(Finding finding) const {
    finding.place = Lines::statement_of(finding.place);
    return workspace_.is_wanted(finding);
  }

  void add(const Fault& fault, const std::vector<Finding>& findings, std::vector<Finding>& added) {
    const Rule& rule = *find_rule(fault.code);
    const StackFrame unknown{.file = "<unknown>"};
    const StackFrame* frame = fault.at.empty() ? &unknown : lines_.blamed(fault.at);
    // As in `check`, how a dependency is written is not the project's fault.
    if (!rule.blames_caller && (frame != fault.at.data() || frame->is_library || workspace_.is_excluded(frame->file)))
      return;
    Finding finding{.code = rule.code,
                    .severity = fault.severity,
                    .message = fault.message + (frame->offset ? "; build with `-g` to see the line" : ""),
                    .place = lines_.label(*frame, fault.label),
                    .help = std::string(observed_rule(rule.code)->help)};
    // One fault gives one finding, whichever processes and rules have seen it.
    const auto covers = [&](const Finding& other) {
      const bool is_there = other.place.file == finding.place.file &&
                            (other.place.range == finding.place.range || is_at(fault, other.place));
      return other.verdict && is_there &&
             (other.code == rule.code || find_rule(other.code)->precedence > rule.precedence);
    };
    if (std::ranges::any_of(findings, covers) || std::ranges::any_of(added, covers)) return;
    describe(fault, finding);
    if (fault.verdict == Verdict::Confirmed)
      finding.evidence = fault.label + (fault.label.empty() ? "" : "; ") + "seen only in the run";
    if (!fault.at.empty() && frame != &fault.at.back() && !frame[1].is_library)
      finding.related.push_back(lines_.label(frame[1], "called from here"));
    if (is_wanted(finding)) added.push_back(std::move(finding));
  }

  void judge_unseen(Finding& finding) {
    const auto supports = [&](const Fault& fault) {
      return fault.code == finding.code &&
             (finding.code == "TV405" ? is_part_of(fault, finding) : is_at(fault, finding.place));
    };
    const auto give = [&](Verdict verdict, std::string evidence) {
      finding.verdict = verdict;
      finding.evidence = std::move(evidence);
    };
    const bool of_graph = finding.code.starts_with("TV4");
    if (std::ranges::any_of(seen_.support, supports))
      return give(Verdict::Confirmed,
                  of_graph ? "what was kept from two replays was one tensor" : "a forward changed it");
    if (observed_rule(finding.code) == nullptr || finding.code == "TV404")
      return give(Verdict::NotChecked, "a run cannot show this rule");
    if (of_graph && !seen_.had_capture) return give(Verdict::NotChecked, "no CUDA graph was captured");
    if (is_one_of(finding.code, "TV403 TV405")) return give(Verdict::NotChecked, "a run shows only some such faults");
    if (lines_.has_run(finding.place)) {
      if (finding.code == "TV202" && seen_.had_saved_tensor_hooks)
        return give(Verdict::NotChecked, "checkpointing and saved-tensor hooks can hide it from a run");
      if (!seen_.had_backward && !of_graph) return give(Verdict::NotReproduced, "the line ran, but no backward did");
      return give(Verdict::NotReproduced, seen_.was_stopped ? "it did not happen within these steps" : "the line ran");
    }
    if (lines_.was_compiled(finding.place)) return give(Verdict::NotChecked, "it ran only as compiled code, if at all");
    give(Verdict::NotReached, "the line did not run");
  }

  void note_lost_graphs(Finding& finding) {
    if (finding.code != "TV201" || seen_.lost_graphs.empty() || !lines_.was_compiled(finding.place)) return;
    finding.evidence += "; the CUDA graphs of `torch.compile` " + seen_.lost_graphs;
  }

  const Observations& seen_;
  Lines& lines_;
  const Workspace& workspace_;
};

}  // namespace

std::vector<Finding> judge(std::vector<Finding> findings, const Observations& observations, Lines& lines,
                           const Workspace& workspace) {
  return Judge(observations, lines, workspace).run(std::move(findings));
}

}  // namespace torchvet
