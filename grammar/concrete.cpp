#include "grammar/concrete.h"

#include <tree_sitter/api.h>
#include <tsl/robin_map.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>
#include <unordered_set>

#include "grammar/limits.h"
#include "grammar/parse.h"

extern "C" const TSLanguage* tree_sitter_python();

namespace torchvet {
namespace {

using OwnedTree = std::unique_ptr<TSTree, decltype(&ts_tree_delete)>;

OwnedTree run_parser(std::string_view text) {
  thread_local const std::unique_ptr<TSParser, decltype(&ts_parser_delete)> parser(ts_parser_new(), ts_parser_delete);
  if (ts_parser_language(parser.get()) == nullptr) ts_parser_set_language(parser.get(), tree_sitter_python());
  return {ts_parser_parse_string(parser.get(), nullptr, text.data(), static_cast<std::uint32_t>(text.size())),
          ts_tree_delete};
}

std::vector<Production> productions_by_symbol() {
#define TORCHVET_ENTRY(name) {#name, Production::name},
  const std::unordered_map<std::string_view, Production> by_name{{"true", Production::True},
                                                                 {"false", Production::False},

                                                                 TORCHVET_PRODUCTIONS(TORCHVET_ENTRY)};
#undef TORCHVET_ENTRY
  const TSLanguage* language = tree_sitter_python();
  std::vector<Production> table(ts_language_symbol_count(language), Production::Token);
  for (std::size_t index = 0; index < table.size(); ++index) {
    const auto symbol = static_cast<TSSymbol>(index);
    if (ts_language_symbol_type(language, symbol) != TSSymbolTypeRegular) continue;
    const auto found = by_name.find(ts_language_symbol_name(language, symbol));
    table[index] = found == by_name.end() ? Production::Other : found->second;
  }
  return table;
}

/// What makes a header a whole statement. `before` takes the place of its first token.
struct Wrapping {
  std::string_view keyword;
  std::string_view before;
  std::string_view after;
};

constexpr auto kWrappings = std::to_array<Wrapping>({
    {"", "", "\n"},
    {"@", "", "\n"},
    {"elif", "if ", "x\n"},
    {"except", "with ", "x\n"},
    {"match", "for x in ", "x\n"},
    {"case", "match x:\x01 case ", "x\n\x02"},
});

/// A parsed shape. Its ranges count tokens.
struct Shape {
  ParseResult result = ParseResult::Invalid;
  std::vector<Concrete> nodes;
};

/// `starts` holds the offset of each token of the line.
Shape copy_tree(TSNode top, const std::vector<std::uint32_t>& starts) {
  static const std::vector<Production> productions = productions_by_symbol();
  const auto token_at = [&](std::uint32_t offset) {
    return static_cast<std::uint32_t>(std::ranges::lower_bound(starts, offset) - starts.begin());
  };
  Shape shape{ParseResult::Parsed, {}};
  shape.nodes.reserve(ts_node_descendant_count(top));
  std::vector<std::size_t> open;
  TSTreeCursor cursor = ts_tree_cursor_new(top);
  do {
    const TSNode node = ts_tree_cursor_current_node(&cursor);
    shape.nodes.push_back(
        {productions[ts_node_symbol(node)], {token_at(ts_node_start_byte(node)), token_at(ts_node_end_byte(node))}});
    if (open.size() >= parse_limits::kTreeDepth) shape.result = ParseResult::TooDeep;
    if (ts_tree_cursor_goto_first_child(&cursor)) {
      open.push_back(shape.nodes.size() - 1);
      continue;
    }
    while (!open.empty() && !ts_tree_cursor_goto_next_sibling(&cursor)) {
      ts_tree_cursor_goto_parent(&cursor);
      shape.nodes[open.back()].extent = static_cast<std::uint32_t>(shape.nodes.size() - open.back());
      open.pop_back();
    }
  } while (!open.empty() && shape.result == ParseResult::Parsed);
  ts_tree_cursor_delete(&cursor);
  return shape;
}

Shape parse_shape(std::string_view keyword, std::string_view shape) {
  const auto* found = std::ranges::find(kWrappings, keyword, &Wrapping::keyword);
  const Wrapping wrapping = found != kWrappings.end() ? *found : Wrapping{keyword, "", "x\n"};
  std::string text(wrapping.before);
  std::vector<std::uint32_t> starts;
  for (const std::string_view token : split(shape, ' ')) {
    const bool replaced =
        !wrapping.before.empty() && (starts.empty() || (keyword == "except" && starts.size() == 1 && token == "*"));
    starts.push_back(replaced ? 0 : static_cast<std::uint32_t>(text.size()));
    if (!replaced) text.append(token).push_back(' ');
  }
  const OwnedTree tree = run_parser(text.append(wrapping.after));
  const TSNode root = ts_tree_root_node(tree.get());
  if (ts_node_has_error(root) || ts_node_named_child_count(root) != 1) return {};
  const TSNode statement = ts_node_named_child(root, 0);
  return copy_tree(keyword == "case" ? ts_node_named_child(ts_node_named_child(statement, 1), 0) : statement, starts);
}

/// Most lines of a project have a shape that another has. Entries never move, and go only while nothing is parsed, so
/// they are read without a lock.
class ShapeCache {
 public:
  /// What is not kept is put in `spare`.
  const Shape& find(std::string_view keyword, std::string_view text, Shape& spare) {
    thread_local std::string key;
    key.assign(keyword).append(":").append(text);
    const std::size_t hash = std::hash<std::string_view>{}(key);
    {
      const std::shared_lock reading(mutex_);
      if (const auto known = shapes_.find(key, hash); known != shapes_.end()) return *known->second;
    }
    spare = parse_shape(keyword, text);
    const std::scoped_lock writing(mutex_);
    // A table of data is parsed twice only in a file that is being edited.
    const bool is_one_off = spare.nodes.size() > kLargestShape && large_.insert(hash).second;
    if (is_one_off || nodes_ > kMostNodes) return spare;
    // A line that does not parse has no nodes, but takes room too.
    nodes_ += spare.nodes.size() + key.size() / sizeof(Concrete) + 8;
    const auto& [own_key, shape] = kept_.emplace_back(key, std::move(spare));
    return *(shapes_[own_key] = &shape);
  }

  void trim() {
    if (nodes_ < kMostNodesWhenIdle && large_.size() < kLargestShape) return;
    shapes_.clear();
    kept_.clear();
    large_.clear();
    nodes_ = 0;
  }

 private:
  static constexpr std::size_t kMostNodesWhenIdle = 400'000;
  static constexpr std::size_t kLargestShape = 600;
  static constexpr std::size_t kMostNodes = 4'000'000;

  std::shared_mutex mutex_;
  std::deque<std::pair<std::string, Shape>> kept_;
  /// With each hash stored, so that a miss reads no key.
  tsl::robin_map<std::string_view, const Shape*, std::hash<std::string_view>, std::equal_to<>,
                 std::allocator<std::pair<std::string_view, const Shape*>>, true>
      shapes_;
  std::unordered_set<std::size_t> large_;
  std::size_t nodes_ = 0;
};

ShapeCache& cache() {
  static ShapeCache& instance = *new ShapeCache;  // Never destroyed, which would only delay the exit.
  return instance;
}

}  // namespace

void trim_parser_cache() { cache().trim(); }

const Concrete& Concrete::operator[](std::size_t index) const {
  static constexpr Concrete kMissing{Production::Missing, {}};
  for (const Concrete& child : named()) {
    if (index-- == 0) return child;
  }
  return kMissing;
}

std::size_t Concrete::count() const {
  std::size_t total = 0;
  for ([[maybe_unused]] const Concrete& child : named()) ++total;
  return total;
}

ParseResult parse_line(const Scan& scan, const LogicalLine& line, std::vector<Concrete>& nodes) {
  Shape spare;
  const Shape& shape = cache().find(line.keyword, line.shape.in(scan.shapes), spare);
  if (shape.result != ParseResult::Parsed) return shape.result;
  nodes = shape.nodes;
  const Range* tokens = &scan.tokens[line.tokens.begin];
  for (Concrete& node : nodes) {
    const auto [first, end] = node.range;
    node.range = first < end ? Range{tokens[first].begin, tokens[end - 1].end} : Range{line.range.end, line.range.end};
  }
  return ParseResult::Parsed;
}

}  // namespace torchvet
