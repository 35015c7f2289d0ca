feedline_layer(base core/base
  USES absl::status absl::statusor absl::strings fmt::fmt
  PRIVATE PkgConfig::xxhash)
feedline_layer(tensor core/tensor USES feedline::base feedline::proto absl::inlined_vector)
feedline_layer(io core/io USES feedline::tensor PRIVATE ZLIB::ZLIB PkgConfig::zstd ${CMAKE_DL_LIBS})
feedline_layer(formats core/formats USES feedline::io
  PRIVATE PkgConfig::isal JPEG::JPEG PNG::PNG GIF::GIF PkgConfig::webp PkgConfig::json
          arrow::parquet arrow::arrow)
feedline_layer(runtime core/runtime USES feedline::formats Threads::Threads)
feedline_layer(python core/python USES feedline::runtime)
feedline_layer(kernels core/kernels SELF_REGISTERING USES feedline::python
  PRIVATE PkgConfig::regex PkgConfig::highway ${CMAKE_DL_LIBS} absl::flat_hash_map)
feedline_layer(ops core/ops SELF_REGISTERING USES feedline::kernels)
feedline_layer(plan core/plan USES feedline::ops)
feedline_layer(tfdata core/tfdata SELF_REGISTERING USES feedline::plan)

# Loaded on demand: see core/io/store_client.h.
add_library(feedline_stores MODULE io/stores/arrow_stores.cc)
target_include_directories(feedline_stores PRIVATE ${PROJECT_BINARY_DIR}/layers/io)
target_link_libraries(feedline_stores PRIVATE
  absl::statusor arrow::arrow_s3 arrow::arrow_gcs arrow::arrow)
set_target_properties(feedline_stores PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${private_libraries})
install(TARGETS feedline_stores DESTINATION ${private_libraries})

file(GLOB arrow_users CONFIGURE_DEPENDS formats/arrow_*.cc formats/parquet.cc io/stores/*.cc)
feedline_use_arrow(${arrow_users})

feedline_use_precompiled(common
  feedline_tensor feedline_io feedline_formats feedline_runtime feedline_python)
feedline_use_precompiled(spec feedline_kernels feedline_ops feedline_plan feedline_tfdata)

target_compile_options(feedline_kernels PRIVATE ${vectorized})
set_source_files_properties(tensor/compact.cc formats/varints.cc
  PROPERTIES COMPILE_OPTIONS ${vectorized} SKIP_PRECOMPILE_HEADERS ON)
