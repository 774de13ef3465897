#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace torchvet {

/// Byte offsets into a file's decoded text. The end is exclusive.
struct Range {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  [[nodiscard]] std::string_view in(std::string_view text) const { return text.substr(begin, end - begin); }
  [[nodiscard]] bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
  auto operator<=>(const Range&) const = default;
};

struct Edit {
  Range range;
  std::string content;

  bool operator==(const Edit&) const = default;
};

/// The edits must be sorted, and must not overlap.
std::string apply_edits(std::string_view text, const std::vector<Edit>& edits);

/// Why some part of a file cannot be checked.
struct Problem {
  Range range;
  std::string message;
};

/// A notebook's code cell.
struct Cell {
  std::uint32_t begin = 0;   ///< In the notebook's text.
  std::uint32_t number = 0;  ///< Among all its cells, from 1.
  bool is_python = true;     ///< As far as the notebook's metadata tells.
};

struct Decoded {
  std::string text;  ///< UTF-8. After a failure, the text that precedes it.
  std::optional<Problem> problem;
  std::vector<Cell> cells;
};

/// Decodes by Python's rule: a byte order mark, else a `coding` line, else UTF-8.
Decoded decode_python(std::string bytes);

/// The edits to a Python file's bytes that make these sorted edits to its text. Nothing if its encoding cannot hold
/// them.
std::optional<std::vector<Edit>> edit_python(std::string_view bytes, const std::vector<Edit>& edits);

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
/// The mark that the bytes begin with, else empty.
inline std::string_view byte_order_mark(std::string_view bytes) {
  return bytes.starts_with(kByteOrderMark) ? kByteOrderMark : "";
}

/// Decodes UTF-8, with or without a byte order mark. Compilers take any bytes in comments and strings, so in a file
/// that is not UTF-8, each byte beyond ASCII becomes `?`.
Decoded decode_cpp(std::string bytes);

/// Both count from 1, and the column is in code points.
struct Position {
  std::uint32_t row = 1;
  std::uint32_t column = 1;
  auto operator<=>(const Position&) const = default;
};

/// Turns offsets into rows and columns. A line ends with LF, CRLF or a lone CR.
class LineIndex {
 public:
  explicit LineIndex(std::string_view text);

  [[nodiscard]] Position position(std::uint32_t offset) const;
  /// The row without its line ending.
  [[nodiscard]] Range line(std::uint32_t row) const;
  [[nodiscard]] std::uint32_t rows() const { return static_cast<std::uint32_t>(starts_.size()); }

 private:
  std::string_view text_;
  std::vector<std::uint32_t> starts_;
};

inline bool is_newline(char c) { return c == '\n' || c == '\r'; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_continuation_byte(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; }
inline bool is_word_byte(char c) {
  static constexpr auto kTable = [] {
    std::array<bool, 256> table{};
    for (std::size_t byte = 0; byte < table.size(); ++byte)
      table[byte] = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
                    byte == '_' || byte >= 0x80;
    return table;
  }();
  return kTable[static_cast<unsigned char>(c)];
}
/// Without an early exit, so that it is vectorised.
inline bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return bits < 0x80;
}

std::string lower_case(std::string_view text);
/// What comes before the first separator, and what comes after it.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator);
/// The parts between separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Whether any of `parts` occurs in `text`.
bool mentions(std::string_view text, std::initializer_list<std::string_view> parts);

/// Some words, with spaces between them.
class Words {
 public:
  // NOLINTBEGIN(*-explicit-*): a list is written where it is used.
  consteval Words(const char* text) : Words(std::string_view(text)) {}
  constexpr Words(std::string_view text) : text_(text) {
    for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
      end = std::min(text.size(), text.find(' ', begin));
      if (end > begin) sieve_ |= bit_of(text.substr(begin, end - begin));
    }
  }
  // NOLINTEND(*-explicit-*)

  [[nodiscard]] bool has(std::string_view word) const {
    return !word.empty() && (sieve_ & bit_of(word)) != 0 && search(word);
  }

 private:
  /// It rules out most words that are not there, at no cost for a list that is known when compiling.
  static constexpr std::uint64_t bit_of(std::string_view word) {
    return std::uint64_t{1} << (word.size() * 7 + static_cast<unsigned char>(word.front()) * std::size_t{3} +
                                static_cast<unsigned char>(word.back())) %
                                   64;
  }
  [[nodiscard]] bool search(std::string_view word) const;

  std::string_view text_;
  std::uint64_t sieve_ = 0;
};

inline bool is_one_of(std::string_view word, const Words& words) { return words.has(word); }

}  // namespace torchvet
