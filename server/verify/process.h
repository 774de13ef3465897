#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace torchvet {

using Command = std::vector<std::string>;
/// Set on top of our own environment.
using Variables = std::map<std::string, std::string>;

struct Ending {
  int status = 0;
  int signal = 0;
  bool interrupted = false;  ///< Whether the user has asked for the end.

  [[nodiscard]] bool succeeded() const { return status == 0 && signal == 0 && !interrupted; }
};

/// Runs a program on our own input and output, and outlives the signals that end it.
/// Throws a UsageError if it cannot be started.
Ending run_program(const Command& command, const Variables& variables);

/// What a tool prints, or nothing if it is not installed. Its errors are shown only if it is `noisy`.
std::optional<std::string> output_of(const Command& command, const Variables& variables = {}, bool noisy = false);

}  // namespace torchvet
