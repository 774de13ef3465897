// The protocol's base layer: JSON bodies behind a header that gives their length.
#pragma once

#include <cstdio>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>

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

/// Nothing at the end of the input.
std::optional<Incoming> read_message(std::FILE* input);
std::string framed(const Json& message);

/// What is at a path such as `/a/b`, or null.
const Json& member(const Json& json, const char* path);

}  // namespace torchvet::lsp
