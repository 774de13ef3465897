#include "server/lsp/framing.h"

#include <charconv>

#include "grammar/text.h"

namespace torchvet::lsp {
namespace {

constexpr std::size_t kLongestHeader = 4096;
constexpr std::size_t kLongestMessage = std::size_t{128} << 20U;
/// Copying or printing a value recurses.
constexpr int kDeepestMessage = 200;

/// Without its ending. Only the end of a very long line is kept.
std::optional<std::string> read_line(std::FILE* input) {
  std::string line;
  for (int next = std::getc(input); next != '\n'; next = std::getc(input)) {
    if (next == EOF) return std::nullopt;
    if (line.size() >= kLongestHeader) line.erase(0, kLongestHeader / 2);
    if (next != '\r') line.push_back(static_cast<char>(next));
  }
  return line;
}

/// The length of the next body, or 0 if the header gives none. Nothing at the end of the input.
std::optional<std::size_t> read_header(std::FILE* input) {
  constexpr std::string_view kName = "content-length:";
  std::size_t length = 0;
  for (bool begun = false;;) {
    const std::optional<std::string> line = read_line(input);
    if (!line) return std::nullopt;
    if (line->empty() && begun) return length;
    begun |= !line->empty();
    // After a wrong length, the rest of that body comes first on the line.
    const auto name = lower_case(*line).rfind(kName);
    const auto digits = name == std::string::npos ? name : line->find_first_not_of(' ', name + kName.size());
    if (digits != std::string::npos) std::from_chars(&(*line)[digits], line->data() + line->size(), length);
  }
}

Incoming parse(const std::string& body) {
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kDeepestMessage) throw RequestError(ErrorCode::Parse, "the message is nested too deep");
    return true;
  };
  try {
    return {Json::parse(body, limit_depth)};
  } catch (const std::exception& error) {
    return {nullptr, RequestError(ErrorCode::Parse, std::string(std::string_view(error.what()).substr(0, 300))), body};
  }
}

}  // namespace

const Json& member(const Json& json, const char* path) {
  static const Json kNull;
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? json[pointer] : kNull;
}

std::optional<Incoming> read_message(std::FILE* input) {
  const std::optional<std::size_t> length = read_header(input);
  if (!length) return std::nullopt;
  if (*length == 0 || *length > kLongestMessage)
    return Incoming{nullptr, RequestError(ErrorCode::Parse, "the header needs a Content-Length, of at most 128 MiB")};
  std::string body(*length, '\0');
  if (std::fread(body.data(), 1, body.size(), input) != body.size()) return std::nullopt;
  return parse(body);
}

std::string framed(const Json& message) {
  // A file's name need not be valid UTF-8.
  const std::string body = message.dump(-1, ' ', false, Json::error_handler_t::replace);
  return "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

}  // namespace torchvet::lsp
