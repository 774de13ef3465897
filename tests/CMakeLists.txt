add_executable(dump_tree tools/dump_tree.cpp)
target_link_libraries(dump_tree PRIVATE torchvet_grammar)
