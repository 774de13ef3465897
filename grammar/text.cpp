#include "grammar/text.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace torchvet {
namespace {

/// The encoding that a comment on the first or second line declares (PEP 263).
std::string_view declared_encoding(std::string_view bytes) {
  for (int row = 0; row < 2; ++row) {
    std::string_view line = bytes.substr(0, bytes.find_first_of("\r\n"));
    bytes.remove_prefix(line.size());
    bytes.remove_prefix(bytes.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, bytes.size()));
    const auto first = line.find_first_not_of(" \t\f");
    if (first == std::string_view::npos) continue;
    if (line[first] != '#') break;
    const auto mark = std::min(line.find("coding:"), line.find("coding="));
    if (mark == std::string_view::npos) continue;
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t", mark + 7)));
    const auto end = std::ranges::find_if_not(line, [](char c) { return is_word_byte(c) || c == '-' || c == '.'; });
    if (end != line.begin()) return {line.begin(), end};
  }
  return "utf-8";
}

/// Python's spelling of an encoding, as iconv spells it.
std::string iconv_name(std::string_view declared) {
  std::string name = lower_case(declared);
  std::ranges::replace(name, '_', '-');
  if (name.starts_with("utf-8-")) return "utf-8";
  if (name.starts_with("latin-")) name.erase(5, 1);
  return name;
}

Decoded failure(std::string text, std::string message) {
  const auto end = static_cast<std::uint32_t>(text.size());
  return {std::move(text), Problem{{end, end}, std::move(message)}};
}

Decoded convert(std::string& bytes, const std::string& encoding, const std::string& into = "utf-8") {
  iconv_t converter = iconv_open(iconv_name(into).c_str(), iconv_name(encoding).c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return failure("", "unknown encoding `" + encoding + "`");
  std::string text(bytes.size() * 4, '\0');
  char* input = bytes.data();
  char* output = text.data();
  std::size_t input_left = bytes.size();
  std::size_t output_left = text.size();
  iconv(converter, &input, &input_left, &output, &output_left);
  iconv_close(converter);
  text.resize(text.size() - output_left);
  text.shrink_to_fit();
  if (input_left == 0) return {std::move(text), std::nullopt};
  return failure(std::move(text), "the file is not valid " + encoding + "; save it as UTF-8, or add a `coding` line");
}

}  // namespace

Decoded decode_cpp(std::string bytes) {
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  Decoded decoded = convert(bytes, "utf-8");
  if (!decoded.problem) return decoded;
  std::ranges::replace_if(bytes, [](char c) { return static_cast<unsigned char>(c) >= 0x80; }, '?');
  return {std::move(bytes), std::nullopt};
}

Decoded decode_python(std::string bytes) {
  const bool marked = bytes.starts_with(kByteOrderMark);
  if (marked) bytes.erase(0, kByteOrderMark.size());
  const std::string encoding(marked ? "utf-8" : declared_encoding(bytes));
  Decoded decoded =
      is_ascii(bytes) && encoding == "utf-8" ? Decoded{std::move(bytes), std::nullopt} : convert(bytes, encoding);
  if (const auto null = decoded.text.find('\0'); null != std::string::npos) {
    return failure(decoded.text.substr(0, null), "the file holds a null byte, so it is not Python source");
  }
  return decoded;
}

std::optional<std::string> encode_python_like(std::string_view original, std::string text) {
  if (original.starts_with(kByteOrderMark)) return text.insert(0, kByteOrderMark);
  Decoded encoded = convert(text, "utf-8", std::string(declared_encoding(original)));
  return encoded.problem ? std::nullopt : std::optional(std::move(encoded.text));
}

std::string apply_edits(std::string_view text, const std::vector<Edit>& edits) {
  std::string result;
  std::uint32_t from = 0;
  for (const Edit& edit : edits) {
    result.append(Range{from, edit.range.begin}.in(text)).append(edit.content);
    from = edit.range.end;
  }
  return result.append(text.substr(from));
}

LineIndex::LineIndex(std::string_view text) : text_(text), starts_{0} {
  for (std::uint32_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\n' || (text[at] == '\r' && text.substr(at + 1, 1) != "\n")) starts_.push_back(at + 1);
  }
}

Position LineIndex::position(std::uint32_t offset) const {
  const auto next = std::ranges::upper_bound(starts_, offset);
  const std::string_view before = Range{*(next - 1), offset}.in(text_);
  const auto code_points = std::ranges::count_if(before, [](char c) { return !is_continuation_byte(c); });
  return {static_cast<std::uint32_t>(next - starts_.begin()), static_cast<std::uint32_t>(code_points) + 1};
}

Range LineIndex::line(std::uint32_t row) const {
  Range range{starts_[row - 1], row < starts_.size() ? starts_[row] : static_cast<std::uint32_t>(text_.size())};
  while (range.end > range.begin && is_newline(text_[range.end - 1])) --range.end;
  return range;
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lowered;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(separator));
    if (!part.empty()) parts.push_back(part);
    text.remove_prefix(std::min(text.size(), part.size() + 1));
  }
  return parts;
}

std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const auto at = text.find(separator);
  return {text.substr(0, at), at == std::string_view::npos ? "" : text.substr(at + 1)};
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> parts) {
  // Several times faster than `find` on source code, where every first letter is common.
  return std::ranges::any_of(parts, [&](std::string_view part) {
    return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
  });
}

bool Words::search(std::string_view word) const {
  for (auto at = text_.find(word); at != std::string_view::npos; at = text_.find(word, at + 1)) {
    const auto end = at + word.size();
    if ((at == 0 || text_[at - 1] == ' ') && (end == text_.size() || text_[end] == ' ')) return true;
  }
  return false;
}

}  // namespace torchvet
