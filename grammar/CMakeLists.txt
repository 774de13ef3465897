file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(torchvet_grammar STATIC ${sources})
target_link_libraries(torchvet_grammar PUBLIC torchvet_options tsl_robin_map_headers PRIVATE tree_sitter Iconv::Iconv)
target_link_libraries(torchvet_grammar PRIVATE nlohmann_json_headers libyaml)
