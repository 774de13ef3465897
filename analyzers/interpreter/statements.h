#pragma once

#include "analyzers/interpreter/run_state.h"

namespace torchvet {

enum class Flow : std::uint8_t { Next, Break, Continue, Return };

/// Runs statements.
class Statements {
 public:
  Statements(Interpreter& in, RunState& state) : in_(in), state_(state) {}

  Flow execute(const Node& statement);
  void assign(const Node& target, Value value, const Node& statement);
  bool test(const Node& node, std::optional<bool> wanted);

  /// Where one function last returned, which a wrapper around it would otherwise hide.
  struct Watch {
    const Node* function = nullptr;
    const Site* returned_at = nullptr;
  } watch;

 private:
  Flow dispatch(const Node& statement);
  void unpack(const Node& targets, Value value, const Node& statement);
  void augment(const Node& statement);
  void remove(const Node& target);
  Flow run_for(const Node& statement);
  Flow run_while(const Node& statement);
  Flow run_with(const Node& statement, std::size_t index);
  Flow run_try(const Node& statement);
  void run_raise(const Node& statement);
  Flow run_cells();
  Flow run_if(const Node& statement);
  Flow run_match(const Node& statement);
  bool matches(const Node& pattern, Value subject, std::optional<bool> wanted);

  Interpreter& in_;
  RunState& state_;
};

}  // namespace torchvet
