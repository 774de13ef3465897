#pragma once

#include <functional>
#include <span>

#include "analyzers/assumptions/conventions.h"
#include "analyzers/autograd/events.h"
#include "analyzers/finding.h"
#include "analyzers/semantic/effect.h"

namespace torchvet {

class Journal;

/// A finding as a rule states it, in terms of the run.
struct Report {
  struct Note {
    const Site* site;
    std::string message;
    std::optional<Range> range;  ///< Where it is not that of the site's node.
  };

  const Site* site = nullptr;
  Severity severity = Severity::Error;
  std::string message;
  std::string label;
  std::vector<Note> notes;
  std::string help;
  /// Called when a run that keeps a journal is over, and only if the finding is reported at `site` itself.
  std::function<Proposal(const Journal&)> fix;
  /// For a write to an input: the `forward` that was given it, and at which position.
  const Node* forward = nullptr;
  std::size_t position = 0;
  /// For a fault of a CUDA graph: the capture or the replay that it belongs to.
  const Site* occasion = nullptr;
  bool needs_gradient = false;  ///< As in `Rule`, for a rule whose faults differ in that.
};

/// What a rule is given during a run.
struct Checker {
  void report(Report report) { reports.push_back(std::move(report)); }

  Assumptions& assumptions;
  std::vector<Report> reports;
};

/// A rule keeps no state, and changes none. It fills in the handlers of the events that it needs.
struct Rule {
  std::string_view code;
  std::string_view name;
  /// Only code that can reach one of these effects, of any rule, is run.
  Effect triggers = Effect::Nothing;
  /// One fault gives one finding: where several rules fire at one place, those of the highest precedence stay.
  int precedence = 0;
  /// A fault in a dependency is reported at the project's line that calls it, since that line is what will fail.
  bool blames_caller = false;
  /// Its faults do no harm to code that is not trained.
  bool needs_gradient = false;
  bool covers_cpp = false;

  void (*wrote)(const Write&, Checker&) = nullptr;
  void (*found_stale)(const Saved&, const Write&, const Backward&, Checker&) = nullptr;
  void (*found_freed)(const GraphNode&, const Carried&, const Backward&, Checker&) = nullptr;
  void (*used_outdated_view)(const Tensor&, const Write&, const Site&, Checker&) = nullptr;
  void (*changed_parameter_again)(const Write&, Checker&) = nullptr;
  void (*replaced_parameter_again)(const Site&, Symbol, Checker&) = nullptr;
  void (*applied)(const Application&, Checker&) = nullptr;
  void (*met_obstacle)(const Obstacle&, Checker&) = nullptr;
  void (*replayed_old_input)(const ReboundInput&, Checker&) = nullptr;
  void (*froze)(const FrozenValue&, Checker&) = nullptr;
  void (*read_overwritten_output)(const Kept&, const Site&, Checker&) = nullptr;
};

/// In order of code.
std::span<const Rule* const> all_rules();
Effect all_triggers();
/// By code or by name, or null.
const Rule* find_rule(std::string_view code);
/// The rule's page, in Markdown.
std::string_view rule_page(const Rule& rule);

}  // namespace torchvet
