#include "server/workspace/uri.h"

#include <fmt/format.h>

#include <charconv>

#include "grammar/text.h"
#include "server/workspace/disk.h"

namespace torchvet {

std::optional<std::string> path_of_uri(std::string_view uri) {
  if (lower_case(uri.substr(0, 5)) != "file:") return std::nullopt;
  uri.remove_prefix(5);
  if (uri.starts_with("//")) uri.remove_prefix(std::min(uri.size(), uri.find('/', 2)));
  std::string path;
  for (std::size_t at = 0; at < uri.size(); ++at) {
    const std::string_view digits = uri.substr(at + 1, 2);
    unsigned char byte = 0;
    const bool escaped =
        uri[at] == '%' && digits.size() == 2 &&
        std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr == digits.data() + digits.size();
    path.push_back(escaped ? static_cast<char>(byte) : uri[at]);
    at += escaped ? 2 : 0;
  }
  return path.starts_with('/') ? std::optional(normal_path(path).string()) : std::nullopt;
}

std::string uri_of_path(std::string_view path) { return "file://" + percent_encoded(path); }

std::string percent_encoded(std::string_view path) {
  std::string uri;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte < 0x80 && is_word_byte(c)) || std::string_view("/-.~").find(c) != std::string_view::npos)
      uri.push_back(c);
    else uri += fmt::format("%{:02X}", byte);
  }
  return uri;
}

}  // namespace torchvet
