#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "analyzers/autograd/tensor.h"
#include "analyzers/check/probe.h"
#include "analyzers/finding.h"
#include "analyzers/interpreter/interpreter.h"

namespace torchvet {

/// Gathers what the analysis knew at one statement, to answer "why is there no finding here?". Any thread may call.
class Trace final : public Probe {
 public:
  /// `statement` is null if no statement is on that row.
  Trace(const SourceFile& file, std::uint32_t row);

  /// Notes the call stack, and what is known of the names in the statement that is about to run.
  void observe(const SourceFile& home, const EntryPoint& entry, Torch& torch) override;
  void note(const SourceFile& home, const EntryPoint& entry, const std::string& remark) override;
  /// The finding stood, but the user has turned it off.
  void note_silenced(const Finding& finding);
  [[nodiscard]] bool covers(const Node& node) const;
  [[nodiscard]] std::string text() const;

 private:
  /// For each entry point by its description, what its runs saw, without repeats.
  std::map<std::string, std::vector<std::string>> remarks_;
  std::string silenced_;
  std::mutex mutex_;
};

/// What follows "a tensor that".
std::string describe_gradient(Gradient gradient);
/// `path:row`
std::string describe_site(const Site& site);

}  // namespace torchvet
