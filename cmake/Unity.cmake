# Most of the time of a build or of clang-tidy goes into headers. With TORCHVET_UNITY, the files of each folder are
# compiled as one, which reads the headers once. So a name that is private to a file must be unique in its folder.
# The rules all use the same few names, and stay apart.
function(torchvet_unite_folders target)
  if(NOT TORCHVET_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_source_file_property(is_generated "${source}" GENERATED)
    get_filename_component(folder "${source}" DIRECTORY)
    file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${folder}")
    if(NOT is_generated AND NOT folder MATCHES "^analyzers/rules")
      string(MAKE_C_IDENTIFIER "${folder}" group)
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
    endif()
  endforeach()
endfunction()
