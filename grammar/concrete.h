#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "grammar/scanner.h"

namespace torchvet {

// clang-format off
/// The node types of tree-sitter-python that the lowering tells apart, under the grammar's own names.
#define TORCHVET_PRODUCTIONS(X) \
  X(aliased_import) X(argument_list) X(as_pattern) X(assert_statement) X(assignment) X(attribute) \
  X(augmented_assignment) X(await) X(binary_operator) X(block) X(boolean_operator) X(break_statement) X(call) \
  X(case_clause) X(case_pattern) X(class_definition) X(class_pattern) X(comparison_operator) \
  X(conditional_expression) X(constrained_type) X(continue_statement) X(default_parameter) X(delete_statement) \
  X(dict_pattern) X(dictionary) X(dictionary_comprehension) X(dictionary_splat) X(dictionary_splat_pattern) \
  X(dotted_name) X(ellipsis) X(expression_list) X(expression_statement) X(for_in_clause) X(for_statement) \
  X(function_definition) X(generator_expression) X(generic_type) X(global_statement) X(identifier) X(if_clause) \
  X(if_statement) X(import_from_statement) X(import_statement) X(integer) X(keyword_argument) X(keyword_pattern) \
  X(keyword_separator) X(lambda) X(list) X(list_comprehension) X(list_pattern) X(list_splat_pattern) \
  X(member_type) X(named_expression) X(none) X(nonlocal_statement) X(not_operator) X(pair) \
  X(parenthesized_expression) X(pass_statement) X(pattern_list) X(positional_separator) X(raise_statement) \
  X(return_statement) X(set) X(set_comprehension) X(slice) X(splat_pattern) X(subscript) X(tuple) X(tuple_pattern) \
  X(type) X(type_alias_statement) X(typed_default_parameter) X(typed_parameter) X(unary_operator) X(union_pattern) \
  X(union_type) X(while_statement) X(with_statement) X(yield)
// clang-format on

enum class Production : std::uint8_t {
  Token,  ///< A keyword or punctuation.
  Other,
  Missing,
  True,
  False,
#define TORCHVET_ENUMERATOR(name) name,
  TORCHVET_PRODUCTIONS(TORCHVET_ENUMERATOR)
#undef TORCHVET_ENUMERATOR
};

/// A node of tree-sitter's tree, copied in pre-order so that its descendants follow it.
struct Concrete {
  Production kind = Production::Token;
  Range range;
  std::uint32_t extent = 1;  ///< This node and its descendants.

  /// Steps over the children, with or without the tokens.
  class Children {
   public:
    Children(const Concrete* first, const Concrete* end, bool tokens) : at_(first), end_(end), tokens_(tokens) {
      settle();
    }
    [[nodiscard]] Children begin() const { return *this; }
    [[nodiscard]] const Concrete* end() const { return end_; }
    bool operator==(const Concrete* end) const { return at_ == end; }
    const Concrete& operator*() const { return *at_; }
    Children& operator++() {
      at_ += at_->extent;
      settle();
      return *this;
    }

   private:
    void settle() {
      while (!tokens_ && at_ != end_ && at_->kind == Production::Token) at_ += at_->extent;
    }
    const Concrete* at_;
    const Concrete* end_;
    bool tokens_;
  };

  [[nodiscard]] bool is(Production other) const { return kind == other; }
  [[nodiscard]] Children all() const { return {this + 1, this + extent, true}; }
  [[nodiscard]] Children named() const { return {this + 1, this + extent, false}; }
  /// A named child. Past the last it is Missing.
  [[nodiscard]] const Concrete& operator[](std::size_t index) const;
  [[nodiscard]] std::size_t count() const;
};

enum class ParseResult : std::uint8_t { Parsed, Invalid, TooDeep };

/// Parses one line into `nodes`, whose first is the statement. A header gets a stand-in for its block, and comes out
/// as the nearest statement that can stand alone: `elif` as `if`, `except` as `with`, and `match` as `for`.
ParseResult parse_line(const Scan& scan, const LogicalLine& line, std::vector<Concrete>& nodes);

}  // namespace torchvet
