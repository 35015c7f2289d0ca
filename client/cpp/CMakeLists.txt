file(GLOB_RECURSE sources CONFIGURE_DEPENDS feedline/*.cc)
add_library(feedline_client STATIC ${sources})
target_include_directories(feedline_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_compile_features(feedline_client PUBLIC cxx_std_20)
set_target_properties(feedline_client PROPERTIES
  POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(feedline_client
  PUBLIC feedline::proto absl::statusor
  PRIVATE feedline::rpc absl::cord absl::strings
          $<BUILD_INTERFACE:core::base> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_source_files_properties(feedline/transport/expand.cc PROPERTIES COMPILE_OPTIONS ${vectorized})
add_library(feedline::client ALIAS feedline_client)
