add_library(torchvet_grammar STATIC
  ast.cpp concrete.cpp external_scanner.cpp lower_expression.cpp lower_literal.cpp lower_pattern.cpp lower_statement.cpp parse.cpp
  prescan.cpp recovery.cpp symbol.cpp text.cpp)
target_link_libraries(torchvet_grammar PUBLIC torchvet_options PRIVATE tree_sitter Iconv::Iconv)
