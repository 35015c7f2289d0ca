# Makes a library of the sources in one folder, such as core/io.
#
# The library's include path holds a link to that folder and nothing else, so that including a
# layer that is not in USES fails the build. SELF_REGISTERING keeps object files that nothing
# refers to, as operators and kernels are.
function(feedline_layer name folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "SELF_REGISTERING" "" "USES;PRIVATE")
  set(include_root ${PROJECT_BINARY_DIR}/layers/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${include_root}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${include_root}/${folder} SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  add_library(feedline_${name} STATIC ${sources})
  target_include_directories(feedline_${name} PUBLIC ${include_root})
  target_link_libraries(feedline_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  if(arg_SELF_REGISTERING)
    add_library(feedline_${name}_whole INTERFACE)
    target_link_libraries(feedline_${name}_whole
                          INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,feedline_${name}>")
    add_library(feedline::${name} ALIAS feedline_${name}_whole)
  else()
    add_library(feedline::${name} ALIAS feedline_${name})
  endif()
endfunction()
