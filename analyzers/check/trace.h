#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "analyzers/autograd/books.h"
#include "analyzers/finding.h"
#include "analyzers/interpreter/interpreter.h"
#include "analyzers/program/entry_points.h"

namespace torchvet {

/// Gathers what the analysis knew at one statement, to answer "why is there no finding here?". Any thread may call.
class Trace {
 public:
  /// `statement` is null if no statement is on that row.
  Trace(const SourceFile& file, std::uint32_t row);

  /// Notes the call stack, and what is known of the names in the statement that is about to run.
  void observe(const SourceFile& home, const EntryPoint& entry, Interpreter& interpreter, const Books& books);
  void note(const SourceFile& home, const EntryPoint& entry, const std::string& remark);
  /// The finding stood, but the user has turned it off.
  void note_silenced(const Finding& finding);
  [[nodiscard]] bool covers(const Node& node) const;
  [[nodiscard]] std::string text() const;

  const SourceFile& file;
  const Node* statement = nullptr;

 private:
  /// For each entry point by its description, what its runs saw, without repeats.
  std::map<std::string, std::vector<std::string>> remarks_;
  std::string silenced_;
  std::mutex mutex_;
};

/// `path:row`
std::string describe_site(const Site& site);

}  // namespace torchvet
