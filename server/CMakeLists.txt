feedline_layer(server server
  USES feedline::tfdata
  PRIVATE feedline::rpc gRPC::grpc++_reflection spdlog::spdlog)
target_compile_definitions(feedline_server PUBLIC FEEDLINE_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(feedline ${sources})
target_link_libraries(feedline PRIVATE
  feedline::server feedline::client spdlog::spdlog CLI11::CLI11 nlohmann_json::nlohmann_json
  tomlplusplus::tomlplusplus)
install(TARGETS feedline)
