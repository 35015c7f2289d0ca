set(out ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${out})
file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
list(FILTER protos EXCLUDE REGEX "python_cursor")  # Only the Python client reads it.
set(daemon_protos ${protos})
list(FILTER daemon_protos INCLUDE REGEX "^feedline/(formats|tfservice)/")
list(FILTER protos EXCLUDE REGEX "^feedline/(formats|tfservice)/")
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${out}/\\1.pb.cc" OUTPUT_VARIABLE sources)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${out}/\\1.pb.h" OUTPUT_VARIABLE headers)
set(stub ${out}/feedline/v1/service.grpc.pb)

add_custom_command(
  OUTPUT ${sources} ${headers} ${stub}.cc ${stub}.h
  COMMAND protobuf::protoc -I . -I ${Protobuf_INCLUDE_DIRS} --cpp_out=${out} ${protos}
  COMMAND protobuf::protoc -I . -I ${Protobuf_INCLUDE_DIRS} --grpc_out=${out}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> feedline/v1/service.proto
  DEPENDS ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

add_library(feedline_proto STATIC ${sources})
target_include_directories(feedline_proto SYSTEM
  PUBLIC $<BUILD_INTERFACE:${out}> $<INSTALL_INTERFACE:include>)
target_link_libraries(feedline_proto PUBLIC protobuf::libprotobuf)
add_library(feedline::proto ALIAS feedline_proto)

# Generated code takes long to optimize, and most of these messages are read once for a stream.
if(FEEDLINE_SANITIZE)
  target_compile_options(feedline_proto PRIVATE -O0)
else()
  list(FILTER sources INCLUDE REGEX "/(tfcompat/.*|annotations|audio|function|health|image|pipeline|video)\\.pb")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O1)
endif()

add_library(feedline_rpc STATIC ${stub}.cc)
target_link_libraries(feedline_rpc PUBLIC feedline::proto gRPC::grpc++)
# So that the client can be linked into a shared library.
set_target_properties(feedline_proto feedline_rpc PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(feedline::rpc ALIAS feedline_rpc)

# Apart, since clients have no use for them.
list(TRANSFORM daemon_protos REPLACE "(.*)\\.proto" "${out}/\\1.pb.cc" OUTPUT_VARIABLE sources)
list(TRANSFORM daemon_protos REPLACE "(.*)\\.proto" "${out}/\\1.pb.h" OUTPUT_VARIABLE headers)
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc -I . --cpp_out=${out} ${daemon_protos}
  DEPENDS ${daemon_protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_library(feedline_daemon_proto STATIC ${sources})
target_link_libraries(feedline_daemon_proto PUBLIC feedline::proto)
add_library(feedline::daemon_proto ALIAS feedline_daemon_proto)
