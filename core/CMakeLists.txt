# From the bottom up. Each folder can include only those that it USES.
feedline_folder(core/base
  USES absl::status absl::statusor absl::strings fmt::fmt protobuf::libprotobuf
  PRIVATE PkgConfig::xxhash ${CMAKE_DL_LIBS})
feedline_folder(core/tensor HEADERS common USES core::base feedline::proto absl::inlined_vector
  PRIVATE PkgConfig::highway)

feedline_folder(core/io/local HEADERS common USES core::tensor)
feedline_folder(core/io/stores HEADERS common USES core::io::local)
feedline_folder(core/io HEADERS common USES core::io::stores
  PRIVATE ZLIB::ZLIB PkgConfig::zstd PkgConfig::codecs BZip2::BZip2 PkgConfig::isal)

feedline_folder(core/formats/records HEADERS common USES core::io PRIVATE PkgConfig::highway PkgConfig::isal)
feedline_folder(core/formats/text HEADERS common
  USES core::formats::records PRIVATE PkgConfig::json PkgConfig::regex yaml-cpp)
feedline_folder(core/formats/shards HEADERS common
  USES core::formats::text PRIVATE PkgConfig::json)
feedline_folder(core/formats/coco HEADERS common
  USES core::formats::text PRIVATE PkgConfig::json absl::flat_hash_map)
feedline_folder(core/formats/tables HEADERS common
  USES core::formats::records PRIVATE arrow::parquet arrow::arrow)
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/arrow_ipc_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums -o ${generated} formats/tables/arrow_ipc.fbs
  DEPENDS formats/tables/arrow_ipc.fbs
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
target_sources(feedline_core_formats_tables PRIVATE ${generated}/arrow_ipc_generated.h)
feedline_folder(core/formats/jpeg USES core::tensor PRIVATE PkgConfig::highway)
feedline_folder(core/formats/images HEADERS common
  USES core::formats::records core::formats::jpeg PRIVATE JPEG::JPEG PNG::PNG GIF::GIF PkgConfig::webp)
feedline_folder(core/formats/audio HEADERS common
  USES core::tensor PRIVATE PkgConfig::highway PkgConfig::isal)
target_include_directories(feedline_core_formats_audio SYSTEM PRIVATE ${KISSFFT_INCLUDE_DIR})
target_compile_options(feedline_core_formats_audio PRIVATE ${vectorized})
feedline_folder(core/formats/video HEADERS common USES core::tensor PRIVATE PkgConfig::highway)

feedline_folder(core/tokenizer/text HEADERS common
  USES core::base absl::flat_hash_map PkgConfig::unicode PRIVATE PkgConfig::highway)
feedline_folder(core/tokenizer/models HEADERS common USES core::tokenizer::text)
feedline_folder(core/tokenizer HEADERS common
  USES core::tokenizer::models PRIVATE core::formats::text feedline::daemon_proto PkgConfig::json)

feedline_folder(core/runtime/memory HEADERS common USES core::io::local absl::flat_hash_map)
feedline_folder(core/runtime/cursor HEADERS common USES core::io)
feedline_folder(core/runtime/order HEADERS common
  USES core::runtime::cursor core::runtime::memory absl::flat_hash_map)
feedline_folder(core/runtime/execution HEADERS common USES core::runtime::order Threads::Threads)

feedline_folder(core/python HEADERS common USES core::io::local)

feedline_folder(core/kernels/framework SELF_REGISTERING HEADERS spec USES core::tensor)
feedline_folder(core/kernels/array SELF_REGISTERING HEADERS spec USES core::kernels::framework)
feedline_folder(core/kernels/video SELF_REGISTERING HEADERS spec
  USES core::kernels::framework core::formats::video)
feedline_folder(core/kernels/image SELF_REGISTERING HEADERS spec
  USES core::kernels::video core::formats::images
  PRIVATE PkgConfig::highway absl::flat_hash_map)
feedline_folder(core/kernels/audio SELF_REGISTERING HEADERS spec
  USES core::kernels::framework PRIVATE core::formats::audio)
feedline_folder(core/kernels/input SELF_REGISTERING HEADERS spec
  USES core::kernels::framework core::formats::records core::python)
feedline_folder(core/kernels/text SELF_REGISTERING HEADERS spec
  USES core::kernels::framework core::formats::text PRIVATE PkgConfig::regex absl::flat_hash_map)
feedline_folder(core/kernels/tokens SELF_REGISTERING HEADERS spec
  USES core::kernels::input PRIVATE core::tokenizer nlohmann_json::nlohmann_json)

feedline_folder(core/ops/framework HEADERS spec USES core::runtime::order)
feedline_folder(core/ops/files HEADERS spec USES core::ops::framework core::formats::text
  PRIVATE PkgConfig::regex nlohmann_json::nlohmann_json)
feedline_folder(core/ops/sources SELF_REGISTERING HEADERS spec
  USES core::ops::files core::formats::tables core::formats::images core::formats::shards
       core::formats::coco core::kernels::text)
feedline_folder(core/ops/functions SELF_REGISTERING HEADERS spec
  USES core::ops::framework core::kernels::array core::kernels::image core::kernels::text
       core::kernels::tokens core::kernels::audio)
feedline_folder(core/ops/batching SELF_REGISTERING HEADERS spec USES core::ops::functions)
feedline_folder(core/ops/order SELF_REGISTERING HEADERS spec USES core::ops::batching
  PRIVATE PkgConfig::highway)
feedline_folder(core/ops/errors SELF_REGISTERING HEADERS spec USES core::ops::functions)
feedline_folder(core/ops/fastest SELF_REGISTERING HEADERS spec USES core::ops::functions)

feedline_folder(core/plan/tree HEADERS spec
  USES core::ops::sources core::ops::order core::ops::errors core::ops::fastest)
feedline_folder(core/plan/rewrites HEADERS spec USES core::plan::tree core::runtime::execution)
feedline_folder(core/plan/describe HEADERS spec USES core::plan::rewrites)
feedline_folder(core/plan/history HEADERS spec USES core::plan::tree PRIVATE PkgConfig::zstd)
feedline_folder(core/plan HEADERS spec USES core::plan::describe core::plan::history)

feedline_folder(core/tfdata SELF_REGISTERING HEADERS spec USES core::plan)
target_compile_options(feedline_core_tfdata PRIVATE -O1)  # It runs once for a stream.

feedline_module(stores core/io/stores
  PkgConfig::s3 arrow::arrow_s3 arrow::arrow_gcs arrow::arrow)
feedline_module(images core/formats/images PkgConfig::images)
feedline_module(audio core/formats/audio PkgConfig::audio)
feedline_module(video core/formats/video PkgConfig::video)

foreach(folder framework array image audio text tokens input)
  target_compile_options(feedline_core_kernels_${folder} PRIVATE ${vectorized})
endforeach()
# Highway includes these once for each instruction set. Their loops keep vectors in arrays, which SVE
# does not allow. The bits below HWY_AVX2 are the kinds of AVX-512, of which HWY_AVX3 is the plainest.
function(feedline_simd widest)
  set_source_files_properties(${ARGN}
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS
    "HWY_DISABLED_TARGETS=((${widest}-1)|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
endfunction()
feedline_simd(HWY_AVX3 kernels/image/pixel_loops.cc formats/jpeg/sample_loops.cc
  formats/records/varints.cc ops/order/shuffle_loops.cc)
feedline_simd(HWY_AVX2 formats/jpeg/scan_loops.cc tokenizer/text/byte_kinds.cc
  formats/audio/flac_loops.cc formats/audio/fourier_loops.cc formats/video/rgb_loops.cc
  tensor/compact.cc)
set_source_files_properties(tensor/compact.cc ops/order/shuffle_buffer.cc runtime/order/rows.cc
  formats/jpeg/decode_tables.cc formats/jpeg/index.cc formats/jpeg/skip_tables.cc
  formats/video/rgb.cc tokenizer/text/characters.cc
  formats/tables/flat_values.cc formats/tables/parquet_numbers.cc formats/tables/parquet_pages.cc
  PROPERTIES COMPILE_OPTIONS ${vectorized} SKIP_PRECOMPILE_HEADERS ON)
