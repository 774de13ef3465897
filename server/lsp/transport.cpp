#include "server/lsp/transport.h"

#include <charconv>
#include <cstdio>

#include "grammar/text.h"

namespace torchvet::lsp {
namespace {

constexpr std::size_t kLongestHeader = 4096;
constexpr std::size_t kLongestMessage = std::size_t{128} << 20U;
/// Copying or printing a value recurses.
constexpr int kDeepestMessage = 200;

/// Without its ending. Only the end of a very long line is kept.
std::optional<std::string> read_line() {
  std::string line;
  for (int next = std::getchar(); next != '\n'; next = std::getchar()) {
    if (next == EOF) return std::nullopt;
    if (line.size() >= kLongestHeader) line.erase(0, kLongestHeader / 2);
    if (next != '\r') line.push_back(static_cast<char>(next));
  }
  return line;
}

/// The length of the next body, or 0 if the header gives none. Nothing at the end of the input.
std::optional<std::size_t> read_header() {
  constexpr std::string_view kName = "content-length:";
  std::size_t length = 0;
  for (bool begun = false;;) {
    const std::optional<std::string> line = read_line();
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

void Transport::read_all() {
  while (const std::optional<std::size_t> length = read_header()) {
    if (*length == 0 || *length > kLongestMessage) {
      add({nullptr, RequestError(ErrorCode::Parse, "the header needs a Content-Length, of at most 128 MiB")});
      continue;
    }
    std::string body(*length, '\0');
    if (std::fread(body.data(), 1, body.size(), stdin) != body.size()) break;
    Incoming incoming = parse(body);
    const bool is_last = member(incoming.message, "/method") == "exit";
    add(std::move(incoming));
    if (is_last) break;
  }
  const std::scoped_lock lock(mutex_);
  ended_ = true;
  changed_.notify_one();
}

void Transport::add(Incoming incoming) {
  const std::scoped_lock lock(mutex_);
  const Json& cancelled = member(incoming.message, "/params/id");
  if (member(incoming.message, "/method") == "$/cancelRequest" && !cancelled.is_null()) {
    for (Incoming& other : waiting_) {
      if (member(other.message, "/id") == cancelled && other.message.contains("method"))
        other.error = RequestError(ErrorCode::Cancelled, "the request was cancelled");
    }
  }
  waiting_.push_back(std::move(incoming));
  changed_.notify_one();
}

std::optional<Incoming> Transport::receive() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return ended_ || !waiting_.empty(); });
  if (waiting_.empty()) return std::nullopt;
  Incoming first = std::move(waiting_.front());
  waiting_.pop_front();
  return first;
}

bool Transport::has_waiting() {
  const std::scoped_lock lock(mutex_);
  return !waiting_.empty();
}

void Transport::send(Json message) {
  message["jsonrpc"] = "2.0";
  // A file's name need not be valid UTF-8.
  const std::string body = message.dump(-1, ' ', false, Json::error_handler_t::replace);
  const std::string framed = "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
  // A client that has gone also ends the input.
  std::ignore = std::fwrite(framed.data(), 1, framed.size(), stdout);
  std::ignore = std::fflush(stdout);
}

}  // namespace torchvet::lsp
