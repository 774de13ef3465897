// Puts lines together into blocks and compound statements. A line that does not parse costs only itself.
#include <algorithm>

#include "grammar/limits.h"
#include "grammar/lowering.h"

namespace torchvet {

Tree Lowering::run() && {
  tree_.nodes.reserve(scan_.tokens.size() + 1);
  return finish(top_level({0, static_cast<std::uint32_t>(source_.size())}));
}

Tree Lowering::run(std::span<const Range> cells) && {
  Nodes blocks;
  for (const Range cell : cells) blocks.push_back(top_level(cell));
  return finish(make(Syntax::Block, {0, static_cast<std::uint32_t>(source_.size())}, blocks));
}

Node Lowering::top_level(Range part) {
  while (end_line_ < scan_.lines.size() && scan_.lines[end_line_].range.begin < part.end) ++end_line_;
  if (next_line_ < end_line_ && scan_.lines[next_line_].indent > 0)
    report(scan_.lines[next_line_], "unexpected indent");
  return block(0, {part.begin, part.begin});
}

Node Lowering::named(Node node, Range name) const {
  node.value = static_cast<std::uint32_t>(intern(name.in(source_)));
  return node;
}

void Lowering::report(const LogicalLine& line, std::string message) {
  if (!line.broken) scan_.problems.push_back({line.range, std::move(message)});
}

const Concrete* Lowering::parse(const LogicalLine& line) {
  if (line.broken) return nullptr;
  if (line.tokens.end - line.tokens.begin > parse_limits::kStatementTokens) {
    report(line, "this statement has more than a million tokens");
    return nullptr;
  }
  const ParseResult result = parse_line(scan_, line, concrete_);
  if (result == ParseResult::Parsed) return concrete_.data();
  const bool lacks_colon = line.keyword.size() > 1 && !line.shape.in(scan_.shapes).ends_with(": ");
  if (result == ParseResult::TooDeep) report(line, "this expression is nested more than 1500 deep");
  else report(line, lacks_colon ? "invalid syntax: expected `:` at the end of this line" : "invalid syntax");
  return nullptr;
}

/// Takes all the lines that are indented at least so far.
Node Lowering::block(std::uint32_t least_indent, Range place) {
  Nodes statements;
  std::vector<std::uint32_t> indents;
  while (next_line_ < end_line_ && scan_.lines[next_line_].indent >= least_indent) {
    const LogicalLine& line = scan_.lines[next_line_++];
    if (indents.empty() || line.indent != indents.back()) {
      const LogicalLine& previous = scan_.lines[next_line_ - (indents.empty() ? 1 : 2)];
      const bool after_fault = !statements.empty() && statements.back().is(Syntax::Broken);
      const bool known =
          indents.empty() || std::ranges::find(indents, line.indent) != indents.end() || line.indent == 0;
      if (!known && !after_fault)
        report(line,
               line.indent > previous.indent ? "unexpected indent" : "this indentation matches no enclosing block");
      std::erase(indents, line.indent);
      indents.push_back(line.indent);
    }
    if (depth_ >= parse_limits::kIndentLevels) {
      if (statements.empty()) report(line, "blocks are nested more than 100 deep");
      statements = {make(Syntax::Broken, line.range)};
    } else if (!line.keyword.empty()) {
      statements.push_back(compound(line));
    } else {
      const Concrete* parsed = parse(line);
      statements.push_back(parsed != nullptr ? statement(*parsed) : broken_statement(line.range));
    }
  }
  return make(Syntax::Block,
              statements.empty() ? place : Range{statements.front().range.begin, statements.back().range.end},
              statements);
}

Node Lowering::body(const LogicalLine& header) {
  ++depth_;
  const Node result = block(header.indent + 1, {header.range.end, header.range.end});
  --depth_;
  if (result.size == 0) report(header, "expected an indented block after this line");
  return result;
}

const LogicalLine* Lowering::take_clause(const LogicalLine& header, std::string_view keyword) {
  const bool follows = next_line_ < end_line_ && scan_.lines[next_line_].indent == header.indent &&
                       scan_.lines[next_line_].keyword == keyword;
  return follows ? &scan_.lines[next_line_++] : nullptr;
}

/// The block of an `else` or a `finally`, which is empty if there is none.
Node Lowering::bare_clause(const LogicalLine& header, std::string_view keyword) {
  const LogicalLine* clause = take_clause(header, keyword);
  if (clause == nullptr) return make(Syntax::Block, {header.range.end, header.range.end});
  if (clause->shape.in(scan_.shapes).substr(clause->broken ? 0 : keyword.size()) != " : ")
    report(*clause, "invalid syntax");
  return body(*clause);
}

/// A statement from its header to the last line that was taken.
Node Lowering::whole(Syntax kind, const LogicalLine& header, const Nodes& children) {
  return make(kind, {header.range.begin, scan_.lines[next_line_ - 1].range.end}, children);
}

Node Lowering::compound(const LogicalLine& line) {
  const std::string_view keyword = line.keyword;
  if (keyword == "if") return if_statement(line, 0);
  if (keyword == "try") return try_statement(line);
  if (keyword == "@" || keyword == "def" || keyword == "class") return definition(line);
  const bool orphan = is_one_of(keyword, "elif else except finally");
  if (orphan) report(line, "this `" + std::string(keyword) + "` continues no statement");
  const Concrete* header = orphan ? nullptr : parse(line);
  Nodes parts = header != nullptr ? header_parts(keyword, *header) : Nodes{};
  const Node inside = body(line);
  if (keyword == "match") {
    for (std::uint32_t index = 0; index < inside.size; ++index) {
      Node arm = tree_.nodes[inside.distance + index];
      arm.distance = inside.distance + index - arm.distance;
      if (arm.is(Syntax::Case)) parts.push_back(arm);
    }
  } else {
    parts.push_back(inside);
  }
  if (keyword == "for" || keyword == "while") parts.push_back(bare_clause(line, "else"));
  // Without its header a block means something else: think of `with torch.no_grad(:`.
  if (header == nullptr) return whole(Syntax::Broken, line, {});
  if (keyword == "for" || keyword == "while") return whole(keyword == "for" ? Syntax::For : Syntax::While, line, parts);
  return whole(keyword == "with" ? Syntax::With : (keyword == "match" ? Syntax::Match : Syntax::Case), line, parts);
}

Node Lowering::if_statement(const LogicalLine& line, std::size_t arms) {
  const Concrete* header = parse(line);
  Nodes parts = header != nullptr ? header_parts("if", *header) : Nodes{make(Syntax::OtherLiteral, line.range)};
  parts.push_back(body(line));
  const LogicalLine* next = take_clause(line, "elif");
  if (next != nullptr && arms * (depth_ + 1) >= parse_limits::kTreeDepth) {
    report(*next, "this chain of `elif` is longer than the limit; the rest of it is not checked");
    for (; next != nullptr; next = take_clause(line, "elif")) body(*next);
  }
  parts.push_back(next != nullptr ? whole(Syntax::Block, *next, {if_statement(*next, arms + 1)})
                                  : bare_clause(line, "else"));
  return whole(Syntax::If, line, parts);
}

Node Lowering::try_statement(const LogicalLine& line) {
  if (line.shape.in(scan_.shapes) != "try : ") report(line, "invalid syntax");
  const Node attempt = body(line);
  Nodes handlers;
  while (const LogicalLine* clause = take_clause(line, "except")) {
    const Concrete* header = clause->shape.in(scan_.shapes) == "except : " ? nullptr : parse(*clause);
    Nodes parts = header != nullptr ? header_parts("except", *header) : Nodes(2);
    parts.push_back(body(*clause));
    handlers.push_back(whole(Syntax::Handler, *clause, parts));
  }
  const Nodes parts{attempt, make(Syntax::Group, line.range, handlers), bare_clause(line, "else"),
                    bare_clause(line, "finally")};
  if (handlers.empty() && parts.back().size == 0) report(line, "this `try` has no `except` or `finally`");
  return whole(Syntax::Try, line, parts);
}

Node Lowering::definition(const LogicalLine& first) {
  Nodes decorators;
  const LogicalLine* line = &first;
  while (line->keyword == "@") {
    const Concrete* parsed = parse(*line);
    if (parsed != nullptr) decorators.push_back(expression((*parsed)[0]));
    const LogicalLine* next = nullptr;
    for (const char* keyword : {"@", "def", "class"}) next = next != nullptr ? next : take_clause(first, keyword);
    if (next == nullptr) {
      report(*line, "this decorator is not followed by a definition");
      return whole(Syntax::Broken, first, {});
    }
    line = next;
  }
  const bool is_class = line->keyword == "class";
  const Concrete* header = parse(*line);
  const Range name = header != nullptr ? (*header)[0].range : Range{line->range.begin, line->range.begin + 3};
  Nodes parts = header != nullptr ? header_parts(line->keyword, *header) : Nodes{make(Syntax::Group, name)};
  if (header == nullptr && !is_class) parts.emplace_back();
  parts.insert(parts.begin(), make(Syntax::Group, line->range, decorators));
  parts.push_back(body(*line));
  return named(whole(is_class ? Syntax::Class : Syntax::Function, *line, parts), name);
}

}  // namespace torchvet
