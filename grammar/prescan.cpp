#include "grammar/prescan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "grammar/limits.h"

namespace torchvet {
namespace {

class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(source), size_(static_cast<std::uint32_t>(source.size())) {
    result_.clean = source;
  }

  Prescan run() && {
    while (at_ < size_) {
      const std::uint32_t indent = skip_indent();
      if (peek() == '#') skip_comment();
      if (at_ < size_ && !is_newline(peek())) scan_line(indent);
      end_row();
      if (result_.problems.size() >= parse_limits::kProblems && at_ < size_) {
        result_.problems.push_back({{at_, at_}, "too many syntax errors; the rest of the file is not checked"});
        blank(at_, size_);
        break;
      }
    }
    return std::move(result_);
  }

 private:
  struct Quote {
    std::uint32_t begin;
    std::string_view delimiter;
    bool raw;
  };

  [[nodiscard]] char peek(std::uint32_t ahead = 0) const { return at_ + ahead < size_ ? source_[at_ + ahead] : '\0'; }
  [[nodiscard]] std::string_view rest() const { return source_.substr(at_); }
  void blank(std::uint32_t begin, std::uint32_t end) { std::fill_n(&result_.clean[begin], end - begin, ' '); }
  void blank_next(std::uint32_t count) {
    const std::uint32_t end = std::min(size_, at_ + count);
    blank(std::exchange(at_, end), end);
  }
  void fail(Range range, std::string message) {
    if (!failure_) failure_ = Problem{range, std::move(message)};
  }

  [[nodiscard]] std::uint32_t row_end(std::uint32_t from) const {
    while (from < size_ && !is_newline(source_[from])) ++from;
    return from;
  }

  [[nodiscard]] std::string_view word_at(std::uint32_t begin) const {
    std::uint32_t end = begin;
    while (end < size_ && is_word_byte(source_[end])) ++end;
    return Range{begin, end}.in(source_);
  }

  std::uint32_t skip_indent() {
    std::uint32_t indent = 0;
    for (;; ++at_) {
      if (peek() == ' ') ++indent;
      else if (peek() == '\t') indent += 8 - indent % 8;
      else if (peek() == '\f') indent = 0;
      else return indent;
    }
  }

  void end_row() {
    if (rest().starts_with("\r\n")) blank_next(1);
    if (at_ < size_) result_.clean[at_++] = '\n';
  }

  void skip_comment() {
    const Range comment{at_, row_end(at_)};
    const std::string_view text = comment.in(source_);
    const auto has = [&](std::string_view word) { return text.find(word) != std::string_view::npos; };
    if (has("torchvet") || has("noqa") || has("NOQA")) result_.directives.push_back(comment);
    blank_next(comment.end - comment.begin);
  }

  void scan_line(std::uint32_t indent) {
    LogicalLine line{{at_, at_}, indent};
    previous_ = before_previous_ = {};
    brackets_.clear();
    failure_.reset();
    while (!failure_ && skip_space()) {
      scan_token();
      line.range.end = at_;
    }
    if (!brackets_.empty()) fail_unclosed();
    if (ends_too_soon()) fail(line.range, "this statement is not finished");
    line.opens_block = previous_ == ":";
    if (!line.opens_block && word_at(line.range.begin) == "match") result_.clean[line.range.begin] = '_';
    if (failure_) abandon(line, std::move(*failure_));
    if (line.range.end > line.range.begin) result_.lines.push_back(line);
  }

  /// tree-sitter would join such a line to the next one, and say nothing.
  [[nodiscard]] bool ends_too_soon() const {
    if (previous_ == "*" && before_previous_ == "import") return false;
    return is_one_of(previous_,
                     ". + - * ** / % @ & | ^ ~ < > = and or not if in is as else lambda import from del assert");
  }

  void fail_unclosed() {
    const std::uint32_t opener = brackets_.back();
    fail({opener, opener + 1}, std::string("`") + source_[opener] + "` is never closed");
  }

  /// Ends a broken statement before the next row that is indented no deeper, and scans on from there.
  void abandon(LogicalLine& line, Problem problem) {
    const std::uint32_t reached = at_;
    const bool header = is_one_of(word_at(line.range.begin), "def class if elif for while with except async");
    std::uint32_t end = row_end(problem.range.begin);
    while (end < size_ && !(header && source_[source_.find_last_not_of(" \t", end - 1)] == ':')) {
      at_ = static_cast<std::uint32_t>(std::min<std::size_t>(size_, source_.find_first_not_of("\r\n", end)));
      const std::uint32_t indent = skip_indent();
      const bool closes = peek() == ')' || peek() == ']' || peek() == '}';
      if (at_ >= size_ || (indent <= line.indent && !closes) || (header && indent <= line.indent + 4 && !closes)) break;
      end = row_end(at_);
    }
    if (reached > end) std::copy(source_.begin() + end, source_.begin() + reached, result_.clean.begin() + end);
    std::erase_if(result_.stars, [&](Range star) { return star.begin >= line.range.begin; });
    std::erase_if(result_.directives, [&](Range comment) { return comment.begin >= end; });
    at_ = line.range.end = end;
    line.broken = true;
    result_.problems.push_back(std::move(problem));
  }

  /// Moves to the next token of this statement, if it has one.
  bool skip_space() {
    while (at_ < size_) {
      const char c = peek();
      if (c == ' ' || c == '\t' || c == '\f') ++at_;
      else if (c == '#') skip_comment();
      else if (c == '\\' && is_newline(peek(1))) blank_next(rest().starts_with("\\\r\n") ? 3 : 2);
      else if (!is_newline(c)) return true;
      else if (brackets_.empty()) return false;
      else blank_next(1);
    }
    return false;
  }

  void scan_token() {
    const std::uint32_t begin = at_;
    if (!result_.stars.empty() && result_.stars.back().end == 0) result_.stars.back().end = begin;
    const char c = peek();
    if (is_digit(c)) scan_number();
    else if (is_word_byte(c)) scan_word();
    else if (c == '"' || c == '\'') scan_string("");
    else if (c == '(' || c == '[' || c == '{') open_bracket();
    else if (c == ')' || c == ']' || c == '}') close_bracket();
    else if (c == '*') scan_star();
    else if (c == '^' || c == '&') result_.clean[at_++] = c == '^' ? '&' : '^';
    else at_ += rest().starts_with("...") ? 3 : 1;
    before_previous_ = std::exchange(previous_, Range{begin, at_}.in(source_));
  }

  void scan_number() {
    while (is_word_byte(peek()) || peek() == '.') ++at_;
  }

  void scan_word() {
    const std::uint32_t begin = at_;
    const std::string_view word = word_at(begin);
    at_ += static_cast<std::uint32_t>(word.size());
    if ((peek() == '"' || peek() == '\'') && word.size() <= 2) {
      const std::string prefix = lower_case(word);
      if (is_one_of(prefix, "r u b f t br rb fr rf tr rt")) return scan_string(prefix);
    }
    if (word == "print" || word == "exec" || (word == "type" && !starts_type_alias())) result_.clean[begin] = '_';
    const bool statement = word == "def" || word == "class" || word == "return" || word == "import" || word == "while";
    if (statement && !brackets_.empty()) fail_unclosed();
  }

  [[nodiscard]] bool starts_type_alias() const {
    const auto next = source_.find_first_not_of(" \t", at_);
    if (next == std::string_view::npos || !brackets_.empty()) return false;
    const std::string_view name = word_at(static_cast<std::uint32_t>(next));
    return !name.empty() && !is_one_of(name, "if else in is not and or for as import from");
  }

  void scan_star() {
    if (peek(1) == '*') {
      at_ += 2;
      return;
    }
    const auto next = source_.find_first_not_of(" \t\r\n", at_ + 1);
    const bool has_operand = next != std::string_view::npos && source_[next] != ',';
    if (has_operand && is_one_of(previous_, "( [ { , = : return yield in for")) {
      result_.stars.push_back({at_, 0});
      result_.clean[at_] = ' ';
    }
    ++at_;
  }

  void open_bracket() {
    if (brackets_.size() >= parse_limits::kBrackets) fail({at_, at_ + 1}, "brackets are nested more than 200 deep");
    if (brackets_.empty()) {
      const bool named =
          !previous_.empty() && is_word_byte(previous_.front()) && !is_one_of(previous_, "in if else and or is");
      in_type_parameters_ = peek() == '[' && named && is_one_of(before_previous_, "def class type");
    }
    brackets_.push_back(at_++);
  }

  void close_bracket() {
    const char closer = source_[at_++];
    if (brackets_.empty()) return fail({at_ - 1, at_}, std::string("`") + closer + "` closes nothing");
    const char opener = source_[brackets_.back()];
    if (std::string_view("([{").find(opener) != std::string_view(")]}").find(closer)) return fail_unclosed();
    if (brackets_.size() == 1 && std::exchange(in_type_parameters_, false)) blank(brackets_.back(), at_);
    brackets_.pop_back();
  }

  void scan_string(std::string_view prefix) {
    const bool triple = peek(1) == peek() && peek(2) == peek();
    const Quote quote{at_, source_.substr(at_, triple ? 3 : 1), prefix.find('r') != std::string_view::npos};
    const bool formatted = prefix.find_first_of("ft") != std::string_view::npos;
    std::fill_n(&result_.clean[at_ - prefix.size()], prefix.size() + quote.delimiter.size(), kStringOpens);
    at_ += static_cast<std::uint32_t>(quote.delimiter.size());
    while (!failure_) {
      const char c = peek();
      if (at_ >= size_ || (!triple && is_newline(c)))
        return fail({quote.begin, row_end(quote.begin)}, "this string is never closed");
      if (c == quote.delimiter.front() && rest().starts_with(quote.delimiter)) {
        std::fill_n(&result_.clean[at_], quote.delimiter.size(), kStringCloses);
        at_ += static_cast<std::uint32_t>(quote.delimiter.size());
        return;
      }
      if (c == '\\') skip_escape(quote, formatted);
      else if (formatted && c == '{' && peek(1) == '{') blank_next(2);
      else if (formatted && c == '{') scan_field(quote);
      else result_.clean[at_++] = ' ';
    }
  }

  void skip_escape(const Quote& quote, bool formatted) {
    if (formatted && !quote.raw && rest().starts_with("\\N{")) return blank_next(3);
    if (formatted && peek(1) == '{') return blank_next(1);
    blank_next(rest().starts_with("\\\r\n") ? 3 : 2);
  }

  /// A replacement field is code, which may hold strings in any quotes (PEP 701).
  void scan_field(const Quote& quote) {
    const std::size_t depth = brackets_.size();
    open_bracket();
    previous_ = "f";
    while (!failure_ && brackets_.size() > depth) {
      if (!skip_space()) return fail_unclosed();
      if (peek() == ':' && brackets_.size() == depth + 1) scan_format(quote);
      else scan_token();
    }
  }

  void scan_format(const Quote& quote) {
    ++at_;
    while (!failure_ && peek() != '}') {
      if (at_ >= size_ || rest().starts_with(quote.delimiter)) return fail_unclosed();
      if (peek() == '{') scan_field(quote);
      else result_.clean[at_++] = '0';  // Not `=`, which would make a walrus of the colon.
    }
  }

  std::string_view source_;
  std::uint32_t size_;
  std::uint32_t at_ = 0;
  Prescan result_;
  std::vector<std::uint32_t> brackets_;
  std::string_view previous_;
  std::string_view before_previous_;
  bool in_type_parameters_ = false;
  std::optional<Problem> failure_;
};

}  // namespace

Prescan prescan(std::string_view source) { return Scanner(source).run(); }

}  // namespace torchvet
