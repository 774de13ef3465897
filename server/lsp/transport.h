#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <thread>

namespace torchvet::lsp {

using Json = nlohmann::json;

enum class ErrorCode : std::int32_t {
  Parse = -32700,
  InvalidRequest = -32600,
  MethodNotFound = -32601,
  InvalidParams = -32602,
  Internal = -32603,
  NotInitialized = -32002,
  Cancelled = -32800,
};

/// Becomes the error in the response.
class RequestError : public std::runtime_error {
 public:
  RequestError(ErrorCode code, const std::string& message) : std::runtime_error(message), code(code) {}
  ErrorCode code;
};

struct Incoming {
  Json message;
  std::optional<RequestError> error;  ///< It could not be read, or it was cancelled while it waited.
  std::string unread;                 ///< Its body, if it could not be read.
};

/// JSON-RPC over standard input and output. A thread reads ahead, so that a cancellation overtakes its request, and
/// so that a client that is writing is never blocked.
class Transport {
 public:
  Transport() : reader_([this] { read_all(); }) {}

  /// Waits for the next message. Gives nothing at the end of the input, or after `exit`.
  std::optional<Incoming> receive();
  [[nodiscard]] bool has_waiting();
  static void send(Json message);

 private:
  void read_all();
  void add(Incoming incoming);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Incoming> waiting_;
  bool ended_ = false;
  std::jthread reader_;
};

/// What is at a path such as `/a/b`, or null.
const Json& member(const Json& json, const char* path);

}  // namespace torchvet::lsp
