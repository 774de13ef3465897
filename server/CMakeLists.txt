file(GLOB sources CONFIGURE_DEPENDS lsp/*.cpp report/*.cpp workspace/*.cpp)
add_library(torchvet_server STATIC ${sources})
target_link_libraries(torchvet_server PUBLIC torchvet_analyzers
  PRIVATE fmt_headers nlohmann_json_headers tomlplusplus_headers Threads::Threads)

add_executable(torchvet cli/commands.cpp cli/main.cpp)
target_link_libraries(torchvet PRIVATE torchvet_server cli11_headers)
target_compile_definitions(torchvet_server PUBLIC TORCHVET_VERSION="${PROJECT_VERSION}")
install(TARGETS torchvet DESTINATION "${TORCHVET_BINARIES}")
