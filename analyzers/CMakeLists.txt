file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(torchvet_analyzers STATIC ${sources})
target_link_libraries(torchvet_analyzers PUBLIC torchvet_grammar)
# clang-tidy cannot read GCC's precompiled headers.
if(NOT CMAKE_EXPORT_COMPILE_COMMANDS)
  target_precompile_headers(torchvet_analyzers PRIVATE interpreter/interpreter.h)
endif()

file(GLOB models CONFIGURE_DEPENDS torch/models/*.py)
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/docs/rules/TV*.md")
torchvet_embed(torchvet_analyzers embedded_models ${models})
torchvet_embed(torchvet_analyzers embedded_op_table "${CMAKE_CURRENT_SOURCE_DIR}/torch/op_table.txt")
torchvet_embed(torchvet_analyzers embedded_capture_table "${CMAKE_CURRENT_SOURCE_DIR}/torch/capture/capture_table.txt")
torchvet_embed(torchvet_analyzers embedded_rule_pages ${pages})
