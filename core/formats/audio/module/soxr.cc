#include <soxr.h>

#include "core/formats/audio/audio_module.h"

namespace feedline {
namespace {

// At this quality soxr computes in floats, with code that every x86-64 processor has. At higher
// ones it uses AVX where it can, so its results would depend on the processor.
LibraryObject OpenSoxr(int64_t from, int64_t to, int channels) {
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_runtime_spec_t runtime = soxr_runtime_spec(/*num_threads=*/1);
  return {soxr_create(static_cast<double>(from), static_cast<double>(to), channels, nullptr,
                      nullptr, &quality, &runtime),
          [](void* resampler) { soxr_delete(static_cast<soxr_t>(resampler)); }};
}

ResamplerLibrary::Progress ProcessWithSoxr(void* resampler, const float* in, size_t count,
                                           float* out, size_t room) {
  ResamplerLibrary::Progress progress;
  const soxr_error_t error = soxr_process(static_cast<soxr_t>(resampler), in, count,
                                          &progress.taken, out, room, &progress.given);
  return error == nullptr ? progress : ResamplerLibrary::Progress();
}

}  // namespace

const ResamplerLibrary kFeedlineResampler = {OpenSoxr, ProcessWithSoxr};

}  // namespace feedline
