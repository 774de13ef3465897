// Decodes and parses any bytes. Those that begin with `#include` are C++.
#include "grammar/parse.h"
#include "tests/fuzz/fuzz.h"

namespace torchvet::testing {

void try_input(const std::string& bytes) {
  const bool is_cpp = bytes.starts_with("#include");
  const std::string text = (is_cpp ? decode_cpp(bytes) : decode_python(bytes)).text;
  const Tree tree = is_cpp ? parse_cpp(text) : parse_python(text);
  const auto is_within = [&](Range range) { return range.begin <= range.end && range.end <= text.size(); };
  for (const Node& node : tree.nodes) require(is_within(node.range));
  for (const Problem& problem : tree.problems) require(is_within(problem.range));
  trim_parser_cache();
}

}  // namespace torchvet::testing
