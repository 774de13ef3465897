// Finds where logical lines begin and end, also around a broken one.
#include "grammar/scanner.h"

#include <algorithm>
#include <utility>

#include "grammar/limits.h"
#include "grammar/tokens.h"

namespace torchvet {
namespace {

class Scanner {
 public:
  Scanner(std::string_view source, Range part, Scan& scan)
      : source_(source.substr(0, part.end)), scan_(scan), reader_(source_, scan_) {
    reader_.at = part.begin;
  }

  /// Returns whether the scan may go on.
  bool run() && {
    while (!reader_.at_end()) {
      const std::uint32_t indent = skip_indent();
      if (reader_.skip_space()) read_row(indent);
      if (!reader_.at_end()) ++reader_.at;
      if (scan_.problems.size() >= parse_limits::kProblems && !reader_.at_end()) {
        scan_.problems.push_back(
            {{reader_.at, reader_.at}, "too many syntax errors; the rest of the file is not checked"});
        return false;
      }
    }
    return true;
  }

 private:
  std::uint32_t skip_indent() {
    for (std::uint32_t indent = 0;; ++reader_.at) {
      if (reader_.peek() == ' ') ++indent;
      else if (reader_.peek() == '\t') indent += 8 - indent % 8;
      else if (reader_.peek() == '\f') indent = 0;
      else return indent;
    }
  }

  /// What follows a header on its row is its block, and so counts as indented.
  void read_row(std::uint32_t indent) {
    while (!case_indents_.empty() && indent < case_indents_.back()) case_indents_.pop_back();
    if (!scan_.lines.empty() && scan_.lines.back().keyword == "match" && indent > scan_.lines.back().indent)
      case_indents_.push_back(indent);
    bool is_case = !case_indents_.empty() && indent == case_indents_.back();
    for (bool is_first = true; reader_.skip_space(); is_first = false) {
      read_line(indent, std::exchange(is_case, false));
      const LogicalLine& line = scan_.lines.back();
      if (line.keyword.empty()) continue;
      if (!is_first && !line.broken)
        scan_.problems.push_back(
            {line.range, "invalid syntax: `" + std::string(line.keyword) + "` must begin its line"});
      ++indent;
    }
  }

  std::string_view keyword_here(bool is_case) {
    if (reader_.peek() == '@') return source_.substr(reader_.at++, 1);
    std::string_view word = reader_.word_at(reader_.at);
    if (word == "async") {
      reader_.emit(5, word);
      word = reader_.skip_space() ? reader_.word_at(reader_.at) : "";
    }
    if (word == "case" && is_case) reader_.emit(4, word);
    if (word == "type" && names_follow()) reader_.emit(4, word);
    return (word == "case" && is_case) || is_one_of(word, "if elif else while for with try except finally def class")
               ? word
               : "";
  }

  [[nodiscard]] bool names_follow() const {
    const auto next = std::min(source_.size(), source_.find_first_not_of(" \t", reader_.at + 4));
    const std::string_view name = reader_.word_at(static_cast<std::uint32_t>(next));
    return !name.empty() && !is_one_of(name, "if in is not and or");
  }

  void read_line(std::uint32_t indent, bool is_case) {
    const auto count = [](const auto& container) { return static_cast<std::uint32_t>(container.size()); };
    LogicalLine line{.range = {reader_.at, reader_.at},
                     .indent = indent,
                     .tokens = {count(scan_.tokens)},
                     .shape = {count(scan_.shapes)}};
    reader_.start_line();
    line.keyword = keyword_here(is_case);
    const bool header = !line.keyword.empty() && line.keyword != "@";
    for (int lambdas = 0; !reader_.failure && reader_.skip_space();) {
      if (reader_.peek() == ';' && !reader_.in_brackets()) {
        ++reader_.at;
        break;
      }
      reader_.read_token();
      if (reader_.in_brackets()) continue;
      if (reader_.previous() == "lambda") ++lambdas;
      if (reader_.previous() == ":" && lambdas-- == 0 && header) break;
    }
    reader_.fail_if_unclosed();
    line.tokens.end = count(scan_.tokens);
    line.shape.end = count(scan_.shapes);
    line.range.end = line.tokens.end > line.tokens.begin ? scan_.tokens.back().end : line.range.begin + 1;
    if (reader_.previous() == ":" && reader_.word_at(line.range.begin) == "match") line.keyword = "match";
    if (reader_.failure) abandon(line, *reader_.failure, header);
    scan_.lines.push_back(line);
  }

  /// Ends a broken line before the next row that is indented no deeper, and goes on from there.
  void abandon(LogicalLine& line, const Problem& problem, bool header) {
    std::uint32_t end = reader_.row_end(problem.range.begin);
    while (end < source_.size() && !(header && source_[source_.find_last_not_of(" \t", end - 1)] == ':')) {
      reader_.at = static_cast<std::uint32_t>(std::min(source_.size(), source_.find_first_not_of("\r\n", end)));
      const std::uint32_t indent = skip_indent();
      const bool closes = reader_.peek() == ')' || reader_.peek() == ']' || reader_.peek() == '}';
      // The row after a header that is indented by one step is more likely its block.
      if (reader_.at_end() || (!closes && indent <= line.indent + (header ? 4 : 0))) break;
      end = reader_.row_end(reader_.at);
    }
    scan_.problems.push_back(problem);
    scan_.tokens.resize(line.tokens.end = line.tokens.begin);
    scan_.shapes.resize(line.shape.end = line.shape.begin);
    while (!scan_.stars.empty() && scan_.stars.back().begin >= line.range.begin) scan_.stars.pop_back();
    while (!scan_.pieces.empty() && scan_.pieces.back().range.begin >= line.range.begin) scan_.pieces.pop_back();
    while (!scan_.directives.empty() && scan_.directives.back().begin >= end) scan_.directives.pop_back();
    reader_.at = line.range.end = end;
    reader_.start_line();
    line.broken = true;
  }

  std::string_view source_;
  Scan& scan_;
  TokenReader reader_;
  std::vector<std::uint32_t> case_indents_;
};

}  // namespace

Scan scan(std::string_view source, std::span<const Range> parts) {
  Scan scanned;
  scanned.tokens.reserve(source.size() / 6);
  scanned.shapes.reserve(source.size() / 2);
  for (const Range part : parts) {
    if (!Scanner(source, part, scanned).run()) break;
  }
  return scanned;
}

}  // namespace torchvet
