#pragma once

#include <optional>

#include "grammar/scanner.h"

namespace torchvet {

/// Reads tokens into a Scan. Where lines begin and end is up to its user.
class TokenReader {
 public:
  TokenReader(std::string_view source, Scan& scan)
      : source_(source), size_(static_cast<std::uint32_t>(source.size())), scan_(scan) {}

  [[nodiscard]] char peek(std::uint32_t ahead = 0) const { return at + ahead < size_ ? source_[at + ahead] : '\0'; }
  [[nodiscard]] bool at_end() const { return at >= size_; }
  [[nodiscard]] std::uint32_t row_end(std::uint32_t from) const;
  [[nodiscard]] std::string_view word_at(std::uint32_t begin) const;
  [[nodiscard]] bool in_brackets() const { return !brackets_.empty(); }
  /// The shape of the last token.
  [[nodiscard]] std::string_view previous() const { return previous_; }

  void start_line();
  void skip_comment();
  /// Moves to the next token of this line, if it has one.
  bool skip_space();
  void read_token();
  /// Takes the next `length` bytes as a token of that shape.
  void emit(std::uint32_t length, std::string_view shape);
  void fail(Range range, std::string message);
  void fail_if_unclosed();

  std::uint32_t at = 0;
  std::optional<Problem> failure;

 private:
  struct Quote {
    std::uint32_t begin;
    std::string_view delimiter;
    bool raw;
    bool formatted;
  };

  [[nodiscard]] std::string_view rest() const { return source_.substr(at); }
  [[nodiscard]] std::optional<std::uint32_t> string_prefix() const;
  /// Whether a dotted name or a constant that ends there is valid wherever a name is. Giving it a name's shape then
  /// makes far more lines alike.
  [[nodiscard]] bool may_stand_as_name(std::uint32_t end) const;
  [[nodiscard]] std::string_view constant_shape(std::uint32_t end) const;
  void read_number();
  void read_word();
  void read_operator();
  void open_bracket(std::string_view shape);
  void close_bracket();
  void read_strings();
  void read_string(std::uint32_t prefix);
  void read_field(const Quote& quote);
  void read_format(const Quote& quote);

  std::string_view source_;
  std::uint32_t size_;
  Scan& scan_;
  std::vector<std::uint32_t> brackets_;
  std::string_view previous_;
  std::string_view before_previous_;
  bool exact_names_ = false;  ///< This line has a keyword after which a name must be nothing more.
  /// Where the type parameters that are being read began: the number of tokens, and the size of the shapes.
  std::optional<std::pair<std::size_t, std::size_t>> type_parameters_;
};

}  // namespace torchvet
