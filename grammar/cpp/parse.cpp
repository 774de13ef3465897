#include "grammar/parse.h"

#include <ctime>
#include <memory>

#include "grammar/cpp/lowering.h"
#include "grammar/cpp/source.h"
#include "grammar/limits.h"

extern "C" const TSLanguage* tree_sitter_cuda();

namespace torchvet {
namespace {

/// Unlike the time of day, it stands still while the process is paused or the machine is busy.
std::chrono::seconds thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec);
}

/// tree-sitter reports progress once in a hundred operations, and real code needs about one for each byte.
/// Recovering from a long run of errors makes each operation slow, which only a clock can see.
struct Budget {
  std::int64_t reports = 0;
  std::chrono::seconds deadline = thread_time() + parse_limits::kCppParse;
};

bool has_run_too_long(TSParseState* state) {
  Budget& budget = *static_cast<Budget*>(state->payload);
  return --budget.reports < 0 || thread_time() > budget.deadline;
}

const char* read_text(void* payload, std::uint32_t offset, TSPoint /*point*/, std::uint32_t* length) {
  const std::string& text = *static_cast<const std::string*>(payload);
  *length = offset < text.size() ? static_cast<std::uint32_t>(text.size()) - offset : 0;
  return *length > 0 ? &text[offset] : "";
}

/// Most errors are macros, and cost nothing. One that swallows the start of a capture leaves it unchecked.
/// Returns whether the tree is shallow enough to be lowered.
bool find_problems(TSNode root, std::string_view text, std::vector<Problem>& problems) {
  TSTreeCursor cursor = ts_tree_cursor_new(root);
  bool shallow = true;
  for (std::size_t depth = 0; shallow;) {
    const TSNode node = ts_tree_cursor_current_node(&cursor);
    const Range range = CppNode(node).range();
    const auto capture =
        ts_node_is_error(node) && problems.empty() ? range.in(text).find("capture_begin") : std::string_view::npos;
    const auto begin = static_cast<std::uint32_t>(range.begin + capture);
    if (capture != std::string_view::npos && !ts_node_eq(node, root))
      problems.push_back({{begin, begin + 13}, "the code around this capture could not be parsed"});
    shallow = depth <= parse_limits::kTreeDepth / 4;
    if (!shallow) problems = {{range, "this code is nested too deep"}};
    if (ts_tree_cursor_goto_first_child(&cursor)) {
      ++depth;
      continue;
    }
    while (depth > 0 && !ts_tree_cursor_goto_next_sibling(&cursor))
      depth -= ts_tree_cursor_goto_parent(&cursor) ? 1 : 0;
    if (depth == 0) break;
  }
  ts_tree_cursor_delete(&cursor);
  return shallow;
}

}  // namespace

CppNode CppNode::operator[](std::string_view field) const {
  return present() ? CppNode(ts_node_child_by_field_name(node_, field.data(), static_cast<std::uint32_t>(field.size())))
                   : CppNode();
}

std::vector<CppNode> CppNode::children(std::string_view field) const {
  std::vector<CppNode> found;
  if (!present()) return found;
  TSTreeCursor cursor = ts_tree_cursor_new(node_);
  for (bool more = ts_tree_cursor_goto_first_child(&cursor); more; more = ts_tree_cursor_goto_next_sibling(&cursor)) {
    const TSNode child = ts_tree_cursor_current_node(&cursor);
    const char* name = ts_tree_cursor_current_field_name(&cursor);
    if (ts_node_is_named(child) && (field.empty() || (name != nullptr && name == field))) found.emplace_back(child);
  }
  ts_tree_cursor_delete(&cursor);
  return found;
}

CppNode CppNode::first() const { return present() ? CppNode(ts_node_named_child(node_, 0)) : CppNode(); }

CppNode CppNode::last() const {
  return present() ? CppNode(ts_node_named_child(node_, ts_node_named_child_count(node_) - 1)) : CppNode();
}

Tree parse_cpp(std::string_view source) {
  CppSource prepared = prepare_cpp(source);
  const std::unique_ptr<TSParser, decltype(&ts_parser_delete)> parser(ts_parser_new(), ts_parser_delete);
  ts_parser_set_language(parser.get(), tree_sitter_cuda());
  Budget budget{static_cast<std::int64_t>(1000 + source.size() / 10)};
  const std::unique_ptr<TSTree, decltype(&ts_tree_delete)> parsed(
      ts_parser_parse_with_options(parser.get(), nullptr, {&prepared.text, read_text, TSInputEncodingUTF8, nullptr},
                                   {&budget, has_run_too_long}),
      ts_tree_delete);
  std::vector<Problem> problems;
  if (!parsed) problems.push_back({{}, "this file is too tangled to parse"});
  const bool usable = parsed && find_problems(ts_tree_root_node(parsed.get()), prepared.text, problems);
  Tree tree = CppLowering(prepared.text).run(usable ? CppNode(ts_tree_root_node(parsed.get())) : CppNode());
  tree.directives = std::move(prepared.directives);
  tree.problems = std::move(problems);
  return tree;
}

}  // namespace torchvet
