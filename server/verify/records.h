// What the processes of a run have recorded. docs/architecture.md gives the format.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzers/finding.h"

namespace torchvet {

struct StackFrame {
  std::string file;
  std::uint32_t line = 0;               ///< 0 where `file` is a binary.
  std::uint32_t last = 0;               ///< A frame may stand for all the lines of a function.
  std::optional<std::uint64_t> offset;  ///< Into a binary.
  bool is_library = false;
};
/// Innermost first.
using Stack = std::vector<StackFrame>;

struct Fault {
  struct Note {
    Stack at;
    std::string message;
  };

  std::string code;
  Severity severity = Severity::Error;
  Verdict verdict = Verdict::Confirmed;
  std::string message;
  std::string label;
  Stack at;
  std::vector<Stack> also;  ///< Other places that are as much to blame.
  std::vector<Note> notes;
};

struct Observations {
  std::set<std::string> files;  ///< Those of the project that ran.
  std::vector<Stack> ran;
  std::vector<Stack> compiled;
  std::vector<Fault> faults;
  /// Not faults in themselves, but enough to confirm a static finding at their place.
  std::vector<Fault> support;
  /// What became of the CUDA graphs of `torch.compile`, if they did not run.
  std::string lost_graphs;
  /// Of `--capture`, as a sentence.
  std::string outcome;

  std::size_t pythons = 0;    ///< The processes that started the agent.
  std::size_t observers = 0;  ///< Those that loaded the observer.
  std::string python_without_torch;
  bool had_backward = false;
  bool had_saved_tensor_hooks = false;
  bool had_capture = false;
  bool was_stopped = false;  ///< By `--steps`.
  std::set<std::string> errors;
  std::set<std::string> warnings;
};

Observations read_records(const std::filesystem::path& folder);

}  // namespace torchvet
