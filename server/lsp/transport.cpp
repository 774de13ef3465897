#include "server/lsp/transport.h"

namespace torchvet::lsp {

void Transport::read_all() {
  while (std::optional<Incoming> incoming = read_message(stdin)) {
    const bool is_last = member(incoming->message, "/method") == "exit";
    add(std::move(*incoming));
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
  const std::string bytes = framed(message);
  // A client that has gone also ends the input.
  std::ignore = std::fwrite(bytes.data(), 1, bytes.size(), stdout);
  std::ignore = std::fflush(stdout);
}

}  // namespace torchvet::lsp
