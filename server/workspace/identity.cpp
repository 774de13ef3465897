#include "server/workspace/identity.h"

#include "grammar/views.h"

namespace torchvet {

std::string source_of(const Label& place) {
  const std::string_view code = place.range.in(place.file->text);
  std::string result;
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (const auto end = code[at] == '#' ? code.find_first_of("\r\n", at) : code.size(); end < code.size()) at = end;
    const char c = code[at];
    if (c == ' ' || c == '\t' || is_newline(c)) continue;
    if ((c == ')' || c == ']' || c == '}') && result.ends_with(',')) result.pop_back();
    result += c == '"' ? '\'' : c;
  }
  return result;
}

std::string comparable(std::string_view source) {
  std::string result;
  for (std::size_t at = 0; at < source.size(); ++at) {
    const bool is_padding = source.substr(at).starts_with("0.") || (source[at] == '0' && result.ends_with('.'));
    if (!is_padding && source[at] != '(' && source[at] != ')') result += source[at];
  }
  return lower_case(result);
}

std::string scope_of(const Label& place) {
  std::string scope;
  for (const Node* node : nodes_over(place.file->outline().tree.root(), place.range)) {
    if (ast::is_definition(*node)) scope.append(scope.empty() ? "" : ".").append(spelling(node->name()));
  }
  return scope;
}

}  // namespace torchvet
