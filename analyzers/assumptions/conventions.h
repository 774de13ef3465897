#pragma once

#include <vector>

#include "analyzers/assumptions/assumption.h"
#include "grammar/symbol.h"

namespace torchvet {

/// The rows of `conventions.toml`.
enum class Convention : std::uint8_t {
  InferenceFunction,
  TestFile,
  IntegerArgument,
  ConstantArgument,
  SizeArgument,
  DocumentedIntegers,
  OutputParameter,
  StateParameter,
  InplaceOption,
  InplaceFunction,
  Dtype,
  Mask,
  Device,
  TensorOptions,
  Stream,
  HostTensor,
  CaptureFlag,
  DebugOption,
  CachingDecorator,
};

/// In the order of `Convention`.
constexpr auto kConventionIds = std::to_array<std::string_view>(
    {"inference-function", "test-file", "integer-argument", "constant-argument", "size-argument", "documented-integers",
     "output-parameter", "state-parameter", "inplace-option", "inplace-function", "dtype", "mask", "device",
     "tensor-options", "stream", "host-tensor", "capture-flag", "debug-option", "caching-decorator"});

/// Within a run, ask `Assumptions::holds` instead, so that the answer is recorded and can be doubted.
bool fits(Convention convention, Symbol name);

/// A convention, as it applies to one name.
struct Belief {
  Convention convention{};
  Symbol name = Symbol::Empty;

  [[nodiscard]] Assumption described() const;
  /// Whether a backward that is seen to run refutes it.
  [[nodiscard]] bool yields_to_training() const;
  bool operator==(const Belief&) const = default;
};

/// What the runs of one entry point conclude from names.
class Assumptions {
 public:
  Assumptions() = default;
  /// These beliefs are not held, which shows what the code would get without them.
  explicit Assumptions(std::vector<Belief> doubted) : doubted_(std::move(doubted)) {}

  /// Holds no belief at all. `used` then lists those that it would have held.
  static Assumptions none() {
    Assumptions assumptions;
    assumptions.doubts_all_ = true;
    return assumptions;
  }

  /// Whether to act on the convention for that name.
  bool holds(Convention convention, Symbol name);
  /// In the order of their first use.
  [[nodiscard]] const std::vector<Belief>& used() const { return used_; }

 private:
  bool doubts_all_ = false;
  std::vector<Belief> doubted_;
  std::vector<Belief> used_;
};

}  // namespace torchvet
