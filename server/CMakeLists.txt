feedline_layer(server server
  USES feedline::tfdata
  PRIVATE feedline::rpc feedline::client gRPC::grpc++_reflection spdlog::spdlog CLI11::CLI11
          tomlplusplus::tomlplusplus OpenSSL::SSL PkgConfig::events PkgConfig::prometheus
          feedline::tfservice_proto)
file(GLOB sources CONFIGURE_DEPENDS access/*.cc monitoring/*.cc tf_service/*.cc)
target_sources(feedline_server PRIVATE ${sources})
target_compile_definitions(feedline_server PUBLIC FEEDLINE_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(feedline ${sources})
target_link_libraries(feedline PRIVATE
  feedline::server feedline::client spdlog::spdlog CLI11::CLI11 nlohmann_json::nlohmann_json
  tomlplusplus::tomlplusplus OpenSSL::SSL)
install(TARGETS feedline)

feedline_use_precompiled(service feedline_server feedline)
