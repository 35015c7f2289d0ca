find_package(GTest CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc harness/*.cc)
add_executable(feedline_tests ${sources})
target_link_libraries(feedline_tests PRIVATE
  feedline::server core::tokenizer core::formats::audio GTest::gmock_main JPEG::JPEG)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/folders/tests)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/folders/tests/tests SYMBOLIC)
target_include_directories(feedline_tests PRIVATE ${PROJECT_BINARY_DIR}/folders/tests)
target_compile_definitions(feedline_tests PRIVATE FEEDLINE_TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
# Tests are mostly macros, which take long to optimize.
target_compile_options(feedline_tests PRIVATE -O0)
# One unit for each folder.
set_target_properties(feedline_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()

# Compiled in every build, so that it is linted and can't go stale.
add_library(feedline_fuzz_targets OBJECT fuzz/fuzzer.cc)
target_link_libraries(feedline_fuzz_targets PUBLIC
  core::tfdata core::formats::audio feedline::client arrow::parquet arrow::arrow PkgConfig::zstd)
target_include_directories(feedline_fuzz_targets PRIVATE ${PROJECT_BINARY_DIR}/folders/tests)
if(FEEDLINE_SANITIZE MATCHES fuzzer)
  add_executable(feedline_fuzzer)
  add_dependencies(feedline_fuzzer feedline_images feedline_audio feedline_video)
  target_link_libraries(feedline_fuzzer PRIVATE feedline_fuzz_targets -fsanitize=fuzzer)
endif()

# Likewise. scripts/check-packages builds it against an installation, and runs it.
add_library(feedline_example OBJECT ${PROJECT_SOURCE_DIR}/examples/cpp/trainer.cc)
target_link_libraries(feedline_example PRIVATE feedline::client)

# Likewise.
add_library(feedline_library_synchronization OBJECT sanitizers/library_synchronization.cc)
target_link_libraries(feedline_library_synchronization PRIVATE gRPC::grpc++)
if(NOT absl_VERSION EQUAL 20220623)  # It stands in for the internals of Debian 12's Abseil.
  set_target_properties(feedline_library_synchronization PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
if(FEEDLINE_SANITIZE MATCHES thread)
  target_link_libraries(feedline PRIVATE feedline_library_synchronization)
  target_link_libraries(feedline_tests PRIVATE feedline_library_synchronization)
endif()
