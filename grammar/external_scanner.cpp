// The tokens that tree-sitter-python leaves to an external scanner, which its source archive does not include.
// A shape has no strings, and its layout is spelled out, so there is little to do.
#include <tree_sitter/parser.h>

#include <array>
#include <cstdint>

extern "C" {

bool tree_sitter_python_external_scanner_scan(void* /*state*/, TSLexer* lexer, const bool* valid) {
  // Newline, indent and dedent, in the order of the grammar's `externals`.
  constexpr std::array<std::int32_t, 3> kLayout{'\n', '\x01', '\x02'};
  while (lexer->lookahead == ' ') lexer->advance(lexer, true);
  for (std::size_t token = 0; token < kLayout.size(); ++token) {
    if (lexer->lookahead != kLayout[token] || !valid[token]) continue;
    lexer->advance(lexer, false);
    lexer->result_symbol = static_cast<TSSymbol>(token);
    return true;
  }
  return false;
}

void* tree_sitter_python_external_scanner_create() { return nullptr; }
void tree_sitter_python_external_scanner_destroy(void* /*state*/) {}
unsigned tree_sitter_python_external_scanner_serialize(void* /*state*/, char* /*buffer*/) { return 0; }
void tree_sitter_python_external_scanner_deserialize(void* /*state*/, const char* /*buffer*/, unsigned /*length*/) {}

}  // extern "C"
