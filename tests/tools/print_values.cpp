// Interprets each Python file that it is given, and writes a line of JSON for it: the values of its calls of `print`.
// It stops at the first guess, since a run makes no claim about what follows one. See differential/plain_python.
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>

#include "analyzers/torch/torch.h"
#include "tests/tools/memory_files.h"

namespace torchvet::testing {
namespace {

constexpr std::int64_t kSteps = 400'000;
constexpr int kDepth = 8;
constexpr std::string_view kUnknown = R"(["unknown"])";

void write_text(std::ostream& out, std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  out << '"';
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || c == '"' || c == '\\') out << "\\u00" << kDigits[byte / 16] << kDigits[byte % 16];
    else out << c;
  }
  out << '"';
}

/// A container is a list that starts with the name of its type.
void write_value(std::ostream& out, Value value, int depth = 0) {
  value = value.settled();
  const auto* sequence = depth < kDepth ? value.as<Sequence>() : nullptr;
  const auto* dict = depth < kDepth ? value.as<Dict>() : nullptr;
  if (value.is_none()) {
    out << "null";
  } else if (const auto flag = value.flag()) {
    out << (*flag ? "true" : "false");
  } else if (const auto whole = value.integer()) {
    out << *whole;
  } else if (const auto number = value.number()) {
    out << R"(["float",")" << std::hexfloat << *number << "\"]";
  } else if (const auto text = value.text()) {
    write_text(out, *text);
  } else if (sequence != nullptr && !sequence->open) {
    constexpr auto kNames = std::to_array({"tuple", "list", "set", "view"});
    out << "[\"" << kNames.at(static_cast<std::size_t>(sequence->kind)) << '"';
    for (const Value element : sequence->items) write_value(out << ',', element, depth + 1);
    out << ']';
  } else if (dict != nullptr && !dict->open) {
    out << "[\"dict\"";
    for (const auto& [key, entry] : dict->entries) write_value(out << ',', make_tuple({key, entry}), depth + 1);
    out << ']';
  } else {
    out << kUnknown;
  }
}

/// Notes after how many prints the run has assumed something without a guess: that an operation on an unknown does
/// not raise, or that the rounds which it leaves out of a loop or a recursion do nothing new.
class Reliance final : public Recorder {
 public:
  Reliance(const RunState& state, const int& printed) : state_(state), printed_(printed) {}

  void evaluated(const Frame& /*frame*/, const Node& /*expression*/, Value value) override {
    const bool is_open =
        (value.is<Sequence>() && value.as<Sequence>()->open) || (value.is<Dict>() && value.as<Dict>()->open);
    const bool is_unknown = is_open || (value.is<Unknown>() && external_path(value) == Symbol::Empty);
    if (is_unknown && state_.open_tries > 0) unknown_in_try.insert(printed_);
    // Only the result of a function that is known, and was not followed, has no parent.
    const auto* result = value.as<Unknown>();
    const bool is_too_deep =
        result != nullptr && result->origin == Unknown::Origin::Result && result->parent == nullptr;
    if (is_open || is_too_deep || state_.vague_loops > 0) shortened.insert(printed_);
  }
  void bound(const Frame& /*frame*/, const Node& /*target*/, Value /*value*/) override {}
  void lost(const Frame& /*frame*/, Value /*value*/) override {}

  /// A `while` loop that was cut short shows only in the variables that it has left in doubt.
  void look_at(const Frame& frame) {
    for (const auto& [name, value] : frame.locals) {
      const auto* unknown = value.as<Unknown>();
      if (unknown != nullptr && unknown->root == kRoundRoot && doubts_.insert(unknown->key).second)
        shortened.insert(printed_);
    }
  }

  std::set<int> unknown_in_try;
  std::set<int> shortened;

 private:
  const RunState& state_;
  const int& printed_;
  std::set<Key> doubts_;
};

void write_numbers(std::ostream& out, std::string_view name, const std::set<int>& numbers) {
  out << ",\"" << name << "\":[";
  std::string_view separator;
  for (const int number : numbers) out << std::exchange(separator, ",") << number;
  out << ']';
}

void interpret(const std::string& source, std::ostream& out) {
  const MemoryFiles files({{"program.py", source}});
  Program program(files, files.paths);
  const SourceFile& file = program.file(files.paths.front());
  const Arena arena;
  Experience experience;
  IdleFunctions idle;
  Path path{experience, idle, file};
  Assumptions assumptions;
  Interpreter interpreter(program, path, kSteps);
  const Torch torch(interpreter, assumptions);
  out << R"({"printed":[)";
  int printed = 0;
  Reliance reliance(interpreter.state, printed);
  interpreter.recorder = &reliance;
  interpreter.events.on<NativeCall>([&](const NativeCall& call) {
    if (call.path != "print"_sym || call.arguments.size() != 1 || !path.guesses.empty()) return;
    reliance.look_at(interpreter.frame());
    write_value(out << (printed++ == 0 ? "" : ","), call.arguments[0]);
  });
  interpreter.variables.run_module(file);
  out << R"(],"guessed":)" << (path.guesses.empty() ? "false" : "true");
  write_numbers(out, "unknown_in_try", reliance.unknown_in_try);
  write_numbers(out, "shortened", reliance.shortened);
  out << "}\n";
}

}  // namespace
}  // namespace torchvet::testing

int main(int count, char** arguments) {
  for (const char* path : std::span(arguments, static_cast<std::size_t>(count)).subspan(1)) {
    std::ostringstream source;
    source << std::ifstream(path).rdbuf();
    torchvet::testing::interpret(source.str(), std::cout);
  }
}
