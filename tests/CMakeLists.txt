add_executable(dump_tree tools/dump_tree.cpp)
target_link_libraries(dump_tree PRIVATE torchvet_grammar)

add_executable(print_values tools/print_values.cpp)
target_link_libraries(print_values PRIVATE torchvet_analyzers)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
torchvet_unite_folders(unit_tests)
set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(unit_tests PRIVATE torchvet_analyzers doctest_headers tomlplusplus_headers)
target_compile_definitions(unit_tests PRIVATE TORCHVET_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
add_test(NAME unit_tests COMMAND unit_tests)

# Every build of the tests compiles the fuzzers, so that they keep up with the code.
foreach(target IN ITEMS lowering interpreter notebook framing)
  if(TORCHVET_FUZZERS)
    add_executable(fuzz_${target} fuzz/${target}.cpp fuzz/entry.cpp)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${target} OBJECT fuzz/${target}.cpp fuzz/entry.cpp)
  endif()
  target_link_libraries(fuzz_${target} PRIVATE torchvet_server nlohmann_json_headers)
endforeach()
