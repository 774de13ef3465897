#include "grammar/cpp/source.h"

#include <algorithm>

#include "grammar/directive.h"
#include "grammar/parse.h"

namespace torchvet {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

bool is_macro(std::string_view word) {
  return word.size() > 2 && std::ranges::none_of(word, [](char c) { return c >= 'a' && c <= 'z'; });
}

class Preparer {
 public:
  explicit Preparer(std::string_view source) : source_(source) { result_.text = source; }

  CppSource run() && {
    while (at_ < source_.size()) {
      const std::string_view rest = source_.substr(at_);
      if (rest.starts_with("//")) comment(until(source_.find_first_of("\r\n", at_), 0));
      else if (rest.starts_with("/*")) comment(until(source_.find("*/", at_ + 2), 2));
      else if (rest.starts_with("R\"")) raw_string();
      else if (rest.front() == '"' || rest.front() == '\'') quoted();
      else if (is_word_byte(rest.front())) word();
      else punctuation();
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::size_t until(std::size_t found, std::size_t length) const {
    return found == std::string_view::npos ? source_.size() : found + length;
  }

  [[nodiscard]] std::string_view after_space(std::size_t from) const {
    return source_.substr(until(source_.find_first_not_of(kSpace, from), 0));
  }

  void blank(std::size_t end) {
    for (; at_ < end; ++at_) result_.text[at_] = is_newline(source_[at_]) ? '\n' : ' ';
  }

  void comment(std::size_t end) {
    const Range range{static_cast<std::uint32_t>(at_), static_cast<std::uint32_t>(end)};
    if (may_hold_directive(range.in(source_))) result_.directives.push_back(range);
    blank(end);
  }

  void raw_string() {
    const std::string_view delimiter = cut(source_.substr(at_ + 2, 17), '(').first;
    at_ = until(source_.find(")" + std::string(delimiter) + "\"", at_), delimiter.size() + 2);
  }

  void quoted() {
    const char quote = source_[at_++];
    while (at_ < source_.size() && source_[at_] != quote && !is_newline(source_[at_]))
      at_ += source_[at_] == '\\' ? 2 : 1;
    ++at_;
  }

  /// Blanks an export macro, as in `class TORCH_API Name`.
  void word() {
    std::size_t end = at_;
    const bool number = is_digit(source_[at_]);
    while (end < source_.size() && (is_word_byte(source_[end]) || (number && source_[end] == '\''))) ++end;
    const std::string_view text = source_.substr(at_, end - at_);
    const std::string_view next = after_space(end);
    const bool precedes_name = !next.empty() && is_word_byte(next.front()) && !next.starts_with("final");
    const bool exports = is_one_of(previous_, "class struct") || text.ends_with("_API") || text.ends_with("_EXPORT");
    if (exports && precedes_name && is_macro(text) && previous_ != "define") blank(end);
    else previous_ = text;
    at_ = end;
  }

  /// Makes a name of the default in `f(Tensor x = {})`.
  void punctuation() {
    const std::string_view value = source_[at_] == '=' ? after_space(at_ + 1) : "";
    if (value.starts_with("{})") || value.starts_with("{},"))
      result_.text.replace(source_.size() - value.size(), 2, "_ ");
    if (source_[at_] == '\r') result_.text[at_] = source_.substr(at_).starts_with("\r\n") ? '\r' : '\n';
    if (kSpace.find(source_[at_++]) == std::string_view::npos) previous_ = {};
  }

  std::string_view source_;
  CppSource result_;
  std::size_t at_ = 0;
  std::string_view previous_;
};

}  // namespace

CppSource prepare_cpp(std::string_view source) { return Preparer(source).run(); }

std::vector<std::string_view> included_headers(std::string_view source) {
  std::vector<std::string_view> headers;
  for (auto at = source.find("#include"); at != std::string_view::npos; at = source.find("#include", at + 1)) {
    std::string_view rest = source.substr(at + 8, 256);
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(" \t")));
    if (rest.starts_with('"') || rest.starts_with('<'))
      headers.push_back(rest.substr(1, rest.find_first_of("\">\r\n", 1) - 1));
  }
  return headers;
}

}  // namespace torchvet
