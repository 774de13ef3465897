add_executable(dump_tree tools/dump_tree.cpp)
target_link_libraries(dump_tree PRIVATE torchvet_grammar)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE torchvet_analyzers doctest_headers)
target_compile_definitions(unit_tests PRIVATE TORCHVET_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
add_test(NAME unit_tests COMMAND unit_tests)
