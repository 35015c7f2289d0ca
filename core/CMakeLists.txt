feedline_layer(base core/base
  USES absl::status absl::statusor absl::strings fmt::fmt
  PRIVATE PkgConfig::xxhash)
feedline_layer(tensor core/tensor USES feedline::base feedline::proto absl::inlined_vector)
feedline_layer(io core/io USES feedline::tensor PRIVATE ZLIB::ZLIB)
feedline_layer(formats core/formats USES feedline::io PRIVATE PkgConfig::isal)
feedline_layer(runtime core/runtime USES feedline::formats Threads::Threads)
feedline_layer(kernels core/kernels SELF_REGISTERING USES feedline::runtime)
feedline_layer(ops core/ops SELF_REGISTERING USES feedline::kernels)
feedline_layer(plan core/plan USES feedline::ops)
feedline_layer(tfdata core/tfdata USES feedline::plan)

# Their loops are written for the vectorizer.
target_compile_options(feedline_kernels PRIVATE -O3)
