find_package(GTest CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
add_executable(feedline_tests ${sources})
target_link_libraries(feedline_tests PRIVATE
  feedline::server feedline::client feedline::rpc spdlog::spdlog GTest::gmock_main)
# Tests are mostly macros, which take long to optimize.
target_compile_options(feedline_tests PRIVATE -O0)
