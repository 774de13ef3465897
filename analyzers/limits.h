#pragma once

#include <cstddef>
#include <cstdint>

namespace torchvet {

/// Every budget of the analysis. They count steps and not seconds, so that all machines give the same findings.
/// A step is one expression, statement or element.
struct Limits {
  /// In one run. Past it, calls are unknown and loops end; past twice as many, the run does.
  static constexpr std::int64_t kRunSteps = 60'000;
  static constexpr std::int64_t kScriptSteps = 400'000;
  /// For a decorator, or for a call into another file whose result is dropped and that is given no tensor.
  static constexpr std::int64_t kAsideSteps = 400;
  /// In all the runs that look for other paths through one entry point.
  static constexpr std::int64_t kExplorationSteps = 80'000;
  static constexpr int kRunsToCoverWrites = 8;
  /// How many guesses are flipped, one at a time, to learn which a finding rests on.
  static constexpr std::size_t kGuessesToTest = 48;
  /// How many of a class's call sites lend their arguments to a run.
  static constexpr std::size_t kCallSites = 4;

  static constexpr int kCallDepth = 64;
  static constexpr int kRecursion = 3;
  static constexpr int kNesting = 1200;
  /// A longer range, like a loop of unknown length, runs twice.
  static constexpr std::int64_t kLongestRange = 8;
  static constexpr std::size_t kLongestSequence = 512;
  static constexpr std::size_t kLongestString = 1024;
  /// A decorator with a longer definition, in bytes, is not followed.
  static constexpr std::size_t kLongestDecorator = 2500;
};

}  // namespace torchvet
