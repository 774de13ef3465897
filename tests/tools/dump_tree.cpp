// Prints the lowered tree of each file named on standard input, a line each, for comparison with Python's `ast`.
#include <array>
#include <bit>
#include <fstream>
#include <iostream>
#include <sstream>

#include "grammar/notebook.h"
#include "grammar/notebook_tree.h"
#include "grammar/parse.h"

namespace {

using namespace torchvet;

constexpr std::string_view kKinds =
    "Absent Name None True False Ellipsis Integer Float String OtherLiteral FormattedString Field Tuple List Set Dict "
    "Pair Starred DoubleStarred Keyword Attribute Subscript Slice Call Unary Binary And Or Compare Comparator "
    "Conditional Lambda Walrus Await Yield YieldFrom ListComprehension SetComprehension DictComprehension Generator "
    "Clause Block Expression Assign Augmented Annotated Return Delete Pass Break Continue Raise Assert Global "
    "Nonlocal Import ImportFrom Alias If While For With WithItem Try Handler Match Case Function Class Parameter "
    "TypeAlias Broken Group";

void dump(const Tree& tree, const Node& node, std::string& out) {
  static const auto kinds = split(kKinds, ' ');
  out.append("(").append(kinds.at(static_cast<std::size_t>(node.kind))).append(spelling(node.op));
  if (node.is(Syntax::Integer)) {
    out.append(" ").append(std::to_string(tree.integers[node.value]));
  } else if (node.is(Syntax::Float)) {
    out.append(" ").append(std::to_string(std::bit_cast<std::uint64_t>(tree.floats[node.value])));
  } else if (node.is(Syntax::String)) {
    // Numeric escapes are kept as written, so only the strings that could be a key or an option are compared.
    const std::string_view text = tree.strings[node.value];
    const auto plain = [](char c) { return c > 0 && (is_word_byte(c) || c == '.' || c == ' '); };
    if (std::ranges::all_of(text, plain)) out.append(" ").append(text);
  } else if (node.value != 0) {
    out.append(" ").append(spelling(node.name()));
  }
  // Findings are reported at these, so their places must be exact too.
  if (node.is(Syntax::Call) || node.is(Syntax::Augmented) || node.is(Syntax::Subscript)) {
    out.append(" @").append(std::to_string(node.range.end - node.range.begin));
  }
  for (const Node& child : node.children()) dump(tree, child, out);
  out += ')';
}

}  // namespace

int main() {
  for (std::string path; std::getline(std::cin, path);) {
    std::stringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    const Decoded decoded = is_notebook(path) ? decode_notebook(bytes.str()) : decode_python(bytes.str());
    NotebookLayout layout;
    const Tree tree =
        is_notebook(path) ? parse_notebook(decoded.text, decoded.cells, layout) : parse_python(decoded.text);
    std::string out;
    if (decoded.problem) out += decoded.problem->message;
    for (const Problem& problem : tree.problems)
      out.append(problem.message).append(" at byte " + std::to_string(problem.range.begin));
    dump(tree, tree.root(), out);
    std::cout << out << '\n';
  }
}
