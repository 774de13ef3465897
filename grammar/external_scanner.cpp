// The tokens that tree-sitter-python leaves to an external scanner, which its source archive does not include.
// This one reads prescanned text, where every newline ends a statement and every string is already marked out.
#include <tree_sitter/parser.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "grammar/prescan.h"

namespace {

/// In the order of the grammar's `externals`.
enum Token : std::uint8_t { kNewline, kIndent, kDedent, kStringStart, kStringContent, kBraceEscape, kStringEnd };

using Indents = std::vector<std::uint32_t>;

bool emit(TSLexer& lexer, Token token) {
  lexer.result_symbol = token;
  return true;
}

bool emit_run(TSLexer& lexer, Token token) {
  const std::int32_t character = lexer.lookahead;
  while (lexer.lookahead == character) lexer.advance(&lexer, false);
  lexer.mark_end(&lexer);
  return emit(lexer, token);
}

bool scan(Indents& indents, TSLexer& lexer, const bool* valid) {
  const bool recovering = valid[kStringContent] && valid[kIndent];
  if (valid[kStringContent] && !recovering) {
    if (lexer.lookahead == torchvet::kStringCloses) return emit_run(lexer, kStringEnd);
    return lexer.lookahead == ' ' && emit_run(lexer, kStringContent);
  }
  // The layout tokens have no width, so that one line break can yield several.
  lexer.mark_end(&lexer);
  bool line_ended = false;
  std::uint32_t indent = 0;
  for (;; lexer.advance(&lexer, true)) {
    if (lexer.lookahead == ' ') ++indent;
    else if (lexer.lookahead == '\t') indent += 8 - indent % 8;
    else if (lexer.lookahead == '\n' || lexer.lookahead == '\f') indent = 0;
    else break;
    line_ended |= lexer.lookahead == '\n';
  }
  if (lexer.lookahead == 0 && lexer.eof(&lexer)) {
    line_ended = true;
    indent = 0;
  }
  const std::uint32_t current = indents.empty() ? 0 : indents.back();
  if (line_ended && valid[kIndent] && !recovering && indent > current &&
      (indents.size() + 1) * sizeof indent <= TREE_SITTER_SERIALIZATION_BUFFER_SIZE) {
    indents.push_back(indent);
    return emit(lexer, kIndent);
  }
  if (line_ended && valid[kDedent] && indent < current) {
    indents.pop_back();
    return emit(lexer, kDedent);
  }
  if (line_ended && valid[kNewline] && !recovering) return emit(lexer, kNewline);
  return valid[kStringStart] && lexer.lookahead == torchvet::kStringOpens && emit_run(lexer, kStringStart);
}

}  // namespace

extern "C" {

void* tree_sitter_python_external_scanner_create() { return new Indents; }
void tree_sitter_python_external_scanner_destroy(void* state) { delete static_cast<Indents*>(state); }

bool tree_sitter_python_external_scanner_scan(void* state, TSLexer* lexer, const bool* valid) {
  return scan(*static_cast<Indents*>(state), *lexer, valid);
}

unsigned tree_sitter_python_external_scanner_serialize(void* state, char* buffer) {
  const Indents& indents = *static_cast<Indents*>(state);
  const std::size_t bytes = indents.size() * sizeof(std::uint32_t);
  if (bytes > 0) std::memcpy(buffer, indents.data(), bytes);
  return static_cast<unsigned>(bytes);
}

void tree_sitter_python_external_scanner_deserialize(void* state, const char* buffer, unsigned length) {
  Indents& indents = *static_cast<Indents*>(state);
  indents.resize(length / sizeof(std::uint32_t));
  if (length > 0) std::memcpy(indents.data(), buffer, length);
}

}  // extern "C"
